"""`trope.distill`: GOME-G, a small model that is fine-tuned on readings."""

import os
import random
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trope import files
from trope.config import TrainingConfig
from trope.data.paths import PathInput, is_directory
from trope.data.text import normalize_text
from trope.errors import TropeError, require_range
from trope.models.spec import GPT2
from trope.reading.record import Reading
from trope.reading.student_record import READER_CHAT_TEMPLATE, Student, StudentSchedule
from trope.reading.tables import ReadingSources, load_readings

if TYPE_CHECKING:
    from trope.models.causal import TokenSequence

DEFAULT_TRAINING_CONFIG = TrainingConfig(epochs=2, batch_size=16, learning_rate=2e-4)
PAPER_TRAINING_CONFIG = TrainingConfig(
    epochs=5, batch_size=48, learning_rate=5e-5, warmup_steps=1000
)
MIN_METAPHOR_COUNT = 10  # so that a tenth of them is at least one
MAX_EXAMPLE_TOKENS = 512


def distill(
    readings: ReadingSources,
    output: PathInput,
    *,
    model: PathInput = GPT2,
    whole: bool = False,
    paper: bool = False,
    epochs: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Student:
    """Fine-tune a causal language model on readings, and save it.

    A tenth of the metaphors is held out, and the epoch with the lowest loss on them is saved.

    Args:
        readings: what `explain` returned, or tables of readings, on disk or in memory: those that
            `explain` wrote, or GOME's published file.
        output: a new directory for the model.
        model: the hub id or directory of the model to start from.
        whole: learn whole readings, so that the directory works as a `reader`. By default the
            model learns the paper's task, from metaphor to scene.
        paper: use the paper's hyperparameters, whose warm-up is longer than its training.
        epochs: the number of epochs. By default 2, or 5 with `paper`.
        batch: the batch size. By default 16, or 48 with `paper`.
        rate: the peak learning rate. By default 2e-4, or 5e-5 with `paper`.
        seed: the seed of the split, the shuffling and dropout.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16". The weights stay in float32.

    Returns:
        The row counts, hyperparameters and losses, which are also saved as student.json.

    Raises:
        TropeError: if `output` exists, the model cannot be loaded, or fewer than 10 different
            sentences have the required fields.
    """
    # `TrainingConfig` has the same limits, but names its own fields in the error.
    if batch is not None:
        require_range("batch", batch, 1, 4096)
    if rate is not None:
        require_range("rate", rate, 1e-8, 1)
    config = PAPER_TRAINING_CONFIG if paper else DEFAULT_TRAINING_CONFIG
    config = config.with_overrides(epochs=epochs, batch_size=batch, learning_rate=rate, seed=seed)
    files.require_output_available(Path(output))
    rows = load_readings(readings)

    from trope.models import causal, hub, tuning
    from trope.models.device import resolve_training_device

    model_name = os.fspath(model)
    device_config = resolve_training_device(device, precision)
    tokenizer = hub.load_tokenizer(model_name, "model")
    tokenizer.chat_template = READER_CHAT_TEMPLATE if whole else None
    example_groups = _encode_examples(rows, tokenizer, whole)
    train_examples, validation_examples = _split_examples(example_groups, seed)
    network = causal.load_model(model_name, "model", "float32").to(device_config.device)
    losses = tuning.fine_tune_on_text(
        network, train_examples, config, device_config, validation_examples
    )

    student = Student(
        base=Path(model).resolve().name if is_directory(model) else model_name,
        whole=whole,
        training_rows=len(train_examples),
        validation_rows=len(validation_examples),
        skipped_rows=len(rows) - len(train_examples) - len(validation_examples),
        schedule=StudentSchedule(
            config.epochs, config.batch_size, config.learning_rate, config.warmup_steps, seed
        ),
        validation_losses=tuple(losses),
    )
    with files.atomic_write(Path(output)) as temporary_path, hub.silence_model_libraries():
        network.save_pretrained(temporary_path)
        tokenizer.save_pretrained(temporary_path)
        student.save(temporary_path)
    return student


def _encode_examples(
    readings: list[Reading], tokenizer: Any, whole: bool
) -> list[list["TokenSequence"]]:
    """Return the usable examples, grouped by metaphor."""
    from trope.reading.student import encode_reading_example, encode_scene_example

    encode_example = encode_reading_example if whole else encode_scene_example
    groups: dict[str, list[TokenSequence]] = {}
    for reading in readings:
        example = encode_example(reading, tokenizer)
        if example and example.length <= MAX_EXAMPLE_TOKENS:
            groups.setdefault(normalize_text(reading.text), []).append(example)
    if len(groups) < MIN_METAPHOR_COUNT:
        required_fields = "a tenor, a vehicle, a grounding and a scene" if whole else "a scene"
        raise TropeError(
            f"{len(groups)} different sentences have {required_fields}."
            f" Give at least {MIN_METAPHOR_COUNT} in `readings`."
        )
    return list(groups.values())


def _split_examples(
    groups: list[list["TokenSequence"]], seed: int
) -> tuple[list["TokenSequence"], list["TokenSequence"]]:
    """Return the training and validation examples. No metaphor is in both."""
    shuffled_groups = random.Random(seed).sample(groups, len(groups))
    validation_count = len(groups) // 10
    train_examples = list(chain.from_iterable(shuffled_groups[validation_count:]))
    validation_examples = list(chain.from_iterable(shuffled_groups[:validation_count]))
    return train_examples, validation_examples
