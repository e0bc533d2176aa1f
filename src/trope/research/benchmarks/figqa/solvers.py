"""Predicting which of two endings a metaphor means: by likelihood, or by asking a served model."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from trope import progress
from trope.config import Chat, TrainingConfig
from trope.errors import TropeError
from trope.models import causal, hub, kernels, registry, tuning
from trope.models.causal import TokenSequence
from trope.models.chat.base import FewShotPrompt, Field, GenerationRequest
from trope.models.chat.factory import create_chat_model
from trope.models.device import DeviceConfig, resolve_device, resolve_training_device
from trope.research.benchmarks import vipe
from trope.research.benchmarks.figqa.questions import Question

PREAMBLE = "Each plain statement is followed by a metaphor that means the same.\n\n"
INSTRUCTIONS = (
    "You are given a metaphor and two meanings. Reply in JSON with the quality that the borrowed"
    " image carries over (grounding), then the letter of the right meaning (answer)."
)
ANSWER_LETTERS = "AB"
ANSWER_FIELDS = [
    Field("grounding", str, lambda _: r'value: /"[^"\\\x00-\x1f]{1,200}"/'),
    Field("answer", Literal["A", "B"], lambda _: 'value: /"[AB]"/'),
]
REQUEST_BATCH_SIZE = 32


def predict_by_likelihood(
    model_name: str,
    questions: Sequence[Question],
    training_set: Sequence[Question],
    training_config: TrainingConfig,
    device: str,
    precision: str,
) -> list[int]:
    """Apply Fig-QA's own method: predict the ending with which the whole text is more likely.

    Args:
        model_name: a causal language model's hub id or directory.
        questions: the questions to answer.
        training_set: if not empty, the model is first fine-tuned on its correct texts.
        training_config: the hyperparameters of that fine-tuning.
        device: see `resolve_device`.
        precision: applies to fine-tuning. Scoring is in float32.

    Returns:
        The index of an ending for each question.
    """
    device_config = resolve_device(device, "float32")
    checkpoint = _Checkpoint(model_name, "models", device_config)
    if not training_set:  # fine-tuning changes the weights, so it cannot share them
        key = (model_name, hub.get_local_state(model_name), device_config)
        checkpoint = registry.get_or_create(_Checkpoint, key, lambda: checkpoint, max_instances=1)
    model, tokenizer = checkpoint.model, checkpoint.tokenizer

    def encode_pair(metaphor: str, ending: str) -> TokenSequence:
        target = causal.encode_text(tokenizer, f"{metaphor} {ending}")
        return TokenSequence(causal.get_start_tokens(tokenizer), target)

    if training_set:
        examples = [encode_pair(row.metaphor, row.correct_ending) for row in training_set]
        training_device = resolve_training_device(device, precision)
        tuning.fine_tune_on_text(model, examples, training_config, training_device)
    with kernels.use_fast_linear(device_config):
        return _select_likelier_endings(model, questions, encode_pair)


def predict_few_shot(
    chat: Chat, questions: Sequence[Question], examples: Sequence[Question]
) -> Sequence[int | None]:
    """Answer with a chat model that is shown `examples` first.

    Returns:
        The index of an ending for each question, or None where a server gave no answer.

    Raises:
        TropeError: if the model cannot be loaded, or the whole first batch of requests fails.
    """
    if chat.url:
        return _predict_with_server(chat, questions, examples)
    return _predict_by_metaphor_likelihood(chat, questions, examples)


@dataclass
class _Checkpoint:
    """A causal language model and its tokenizer, each loaded on first use."""

    name: str
    parameter: str
    device_config: DeviceConfig

    @cached_property
    def tokenizer(self) -> Any:
        return hub.load_tokenizer(vipe.get_tokenizer_name(self.name), self.parameter)

    @cached_property
    def model(self) -> Any:
        model = causal.load_model(self.name, self.parameter, self.device_config.dtype)
        return model.to(self.device_config.device)


def _predict_by_metaphor_likelihood(
    chat: Chat, questions: Sequence[Question], examples: Sequence[Question]
) -> list[int]:
    """Compare the likelihood of the metaphor given each ending.

    Given the metaphor, a small model mostly prefers the more common wording of the ending.
    """
    device_config = resolve_device(chat.device, chat.precision)
    checkpoint = _Checkpoint(chat.model or "", "chats", device_config)
    model, tokenizer = checkpoint.model, checkpoint.tokenizer

    def encode_pair(metaphor: str, ending: str) -> TokenSequence:
        context = causal.encode_text(tokenizer, f": {ending}\nMetaphor:")
        return TokenSequence(context, causal.encode_text(tokenizer, f" {metaphor}\n"))

    prompt = PREAMBLE
    for example in examples:
        prompt += f"Meaning: {example.correct_ending}\nMetaphor: {example.metaphor}\n\n"
    prefix = tokenizer.encode(f"{prompt}Meaning")
    with kernels.use_fast_linear(device_config):
        return _select_likelier_endings(model, questions, encode_pair, prefix)


def _select_likelier_endings(
    model: Any,
    questions: Sequence[Question],
    encode_pair: Callable[[str, str], TokenSequence],
    prefix: Sequence[int] = (),
) -> list[int]:
    sequences = []
    for question in questions:
        sequences += [encode_pair(question.metaphor, ending) for ending in question.endings]
    log_likelihoods = causal.compute_log_likelihoods(model, sequences, prefix)
    pairs = zip(log_likelihoods[::2], log_likelihoods[1::2], strict=True)
    return [1 if second > first else 0 for first, second in pairs]


def _predict_with_server(
    chat: Chat, questions: Sequence[Question], examples: Sequence[Question]
) -> list[int | None]:
    prompt = _create_prompt(examples)
    model = create_chat_model(chat, parameter="chats")
    predictions: list[int | None] = []
    for start in progress.track_progress("Asking", range(0, len(questions), REQUEST_BATCH_SIZE)):
        batch = questions[start : start + REQUEST_BATCH_SIZE]
        requests = [GenerationRequest(_format_question(row), ANSWER_FIELDS) for row in batch]
        results = model.generate(prompt, requests)
        errors = [result for result in results if isinstance(result, TropeError)]
        if start == 0 and len(errors) == len(results):  # the cause is the server, not a question
            raise errors[0]
        for result in results:
            if isinstance(result, TropeError):
                predictions.append(None)
            else:
                predictions.append(ANSWER_LETTERS.index(result["answer"]))
    return predictions


def _create_prompt(examples: Sequence[Question]) -> FewShotPrompt:
    turns = []
    for example in examples:
        output = {"grounding": example.correct_ending, "answer": ANSWER_LETTERS[example.label]}
        turns.append((_format_question(example), json.dumps(output)))
    return FewShotPrompt(INSTRUCTIONS, tuple(turns))


def _format_question(question: Question) -> str:
    first, second = question.endings
    return f"{question.metaphor}\nA: {first}\nB: {second}"
