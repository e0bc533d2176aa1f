"""`trope.figqa`."""

import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trope import files
from trope.config import Chat, TrainingConfig
from trope.data.paths import PathInput
from trope.data.text import normalize_text
from trope.errors import require_choice, require_range
from trope.models.spec import GPT2
from trope.reading.api import get_reader
from trope.reading.student_record import DESCRIPTION_FILE_NAME
from trope.research.benchmarks.figqa.questions import (
    DEV_TABLE,
    TRAINING_TABLES,
    FigQADataset,
    FigQASource,
    Question,
)
from trope.research.benchmarks.figqa.results import FigQA, Score
from trope.research.benchmarks.proportions import estimate_proportion
from trope.research.benchmarks.saving import save_results

TRAINING_CONFIG = TrainingConfig(epochs=5, batch_size=32, learning_rate=5e-5, warmup_steps=0)
MAX_SHOTS = 64
PUBLISHED_ACCURACIES = {
    "GPT-2": {"zero-shot": 54.57, "L-tuned": 57.13, "XL-tuned": 64.00},
    "ViPE-S": {"zero-shot": 58.50, "L-tuned": 61.42, "XL-tuned": 67.28},
    "GOME-G": {"zero-shot": 59.47, "L-tuned": 63.02, "XL-tuned": 68.44},
}
PUBLISHED_FEW_SHOT_ACCURACY = 74.33


def figqa(
    data: FigQASource,
    output: PathInput | None = None,
    *,
    models: PathInput | Sequence[PathInput] = (),
    tune: str | Sequence[str] = (),
    chats: str | Chat | Sequence[str | Chat] = (),
    shots: int = 6,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> FigQA:
    """Score models on Fig-QA's `dev` table, as in GOME's Table 1 and Figure 5.

    Args:
        data: a directory laid out like Fig-QA's; or a dict from its table names (dev, train,
            train_s, train_xl, dev_categories) to files or in-memory tables; or the `dev` table.
        output: a new directory for the results and the figure.
        models: causal language models, such as a directory from `distill`. GPT-2, if neither
            this nor `chats` is given.
        tune: also score each of `models` after fine-tuning on these sets: "S", "L" or "XL".
        chats: chat models, local or served, which are shown examples from the `train` table.
        shots: the number of those examples, from 0 to 64.
        seed: the seed for sampling the examples and for fine-tuning.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16". `models` are scored in float32.

    Returns:
        Each model's accuracy in each setting, beside the paper's.

    Raises:
        TropeError: if `output` exists, a table is missing or invalid, or a model is unavailable.
    """
    training_sizes = [size.upper() for size in _convert_to_list(tune)]
    for size in training_sizes:
        require_choice("tune", size, TRAINING_TABLES)
    require_range("shots", shots, 0, MAX_SHOTS)
    training_config = TRAINING_CONFIG.with_overrides(seed=seed)
    chat_configs = [get_reader(chat, device, precision).config for chat in _convert_to_list(chats)]
    model_names = [os.fspath(model) for model in _convert_to_list(models)]
    if not model_names and not chat_configs:
        model_names = [GPT2]
    if output is not None:
        files.require_output_available(Path(output))

    dataset = FigQADataset(data)
    questions = dataset.read_questions(DEV_TABLE)
    evaluator = _Evaluator(questions, dataset.read_categories())
    training_sets: dict[str, list[Question]] = {"zero-shot": []}
    for size in training_sizes:
        training_sets[f"{size}-tuned"] = dataset.read_questions(TRAINING_TABLES[size])
    examples = _sample_examples(dataset, shots, seed) if chat_configs and shots else []

    from trope.research.benchmarks.figqa import solvers

    scores = []
    for name in model_names:
        published = _get_published_accuracies(name)
        for setting, training_set in training_sets.items():
            predictions = solvers.predict_by_likelihood(
                name, questions, training_set, training_config, device, precision
            )
            scores.append(
                evaluator.score_predictions(name, setting, predictions, published.get(setting))
            )
    for chat in chat_configs:
        chat_predictions = solvers.predict_few_shot(chat, questions, examples)
        setting = f"{len(examples)}-shot"
        scores.append(
            evaluator.score_predictions(
                chat.model or "", setting, chat_predictions, PUBLISHED_FEW_SHOT_ACCURACY
            )
        )

    results = FigQA(tuple(scores))
    if output is not None:
        figures = {"categories": results.plot_categories()} if scores[0].categories else {}
        save_results(Path(output), results, **figures)
    return results


class _Evaluator:
    """Compares predictions with the labels, over all questions and within each category."""

    def __init__(self, questions: Sequence[Question], categories: Mapping[str, set[str]]) -> None:
        self._labels = [question.label for question in questions]
        self._indices_by_category: dict[str, list[int]] = {}
        metaphors = [normalize_text(question.metaphor) for question in questions]
        for category, members in categories.items():
            indices = [index for index, metaphor in enumerate(metaphors) if metaphor in members]
            if indices:
                self._indices_by_category[category] = indices

    def score_predictions(
        self, model: str, setting: str, predictions: Sequence[int | None], published: float | None
    ) -> Score:
        pairs = zip(predictions, self._labels, strict=True)
        is_correct = [prediction == label for prediction, label in pairs]
        categories = {}
        for category, indices in self._indices_by_category.items():
            categories[category] = estimate_proportion([is_correct[index] for index in indices])
        accuracy = estimate_proportion(is_correct)
        return Score(model, setting, accuracy, published, categories, predictions.count(None))


def _convert_to_list(value: Any) -> list[Any]:
    """Wrap a single name, path or `Chat`, so that a string is not iterated by character."""
    return [value] if isinstance(value, str | os.PathLike | Chat) else list(value)


def _sample_examples(dataset: FigQADataset, count: int, seed: int) -> list[Question]:
    questions = dataset.read_questions(TRAINING_TABLES["L"])
    return random.Random(seed).sample(questions, min(count, len(questions)))


def _get_published_accuracies(model: str) -> dict[str, float]:
    """Return the paper's accuracy in each setting, or {} for a model that it does not report."""
    if Path(model, DESCRIPTION_FILE_NAME).is_file():
        return PUBLISHED_ACCURACIES["GOME-G"]
    if model in (GPT2, "gpt2"):
        return PUBLISHED_ACCURACIES["GPT-2"]
    return PUBLISHED_ACCURACIES["ViPE-S"] if "ViPE-S" in model else {}
