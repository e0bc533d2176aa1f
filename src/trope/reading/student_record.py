"""The description of a distilled model, and its file, student.json."""

import json
from dataclasses import dataclass
from pathlib import Path

from trope.data.paths import PathInput
from trope.errors import TropeError
from trope.models.chat.base import ChatModel
from trope.records import Record, as_dict

FORMAT_VERSION = 1
DESCRIPTION_FILE_NAME = "student.json"
# A student has learned the instructions, so its template drops them. It is then an ordinary chat
# model, whose prompt is fifty times shorter.
READER_CHAT_TEMPLATE = (
    "{{ eos_token }}Metaphor: {{ messages[-1]['content'].split('\\n')[0] }}{{ '\\n' }}Reading:"
)


@dataclass(frozen=True)
class StudentSchedule:
    """The hyperparameters of a distillation, under the keys of student.json.

    Attributes:
        epochs: the number of passes over the training rows.
        batch: the batch size.
        rate: the peak learning rate.
        warmup: the number of warm-up steps, or None for a tenth of all steps.
        seed: the seed of the split, the shuffling and dropout.
    """

    epochs: int
    batch: int
    rate: float
    warmup: int | None
    seed: int


@dataclass(frozen=True)
class Student(Record):
    """How a model was distilled.

    Attributes:
        base: the model that was fine-tuned.
        whole: whether it generates whole readings, or only scenes.
        training_rows: the number of training examples.
        validation_rows: the number of validation examples.
        skipped_rows: the number of rows that lack a required field or are too long.
        schedule: the hyperparameters.
        validation_losses: each epoch's loss, in nats per token. The saved weights are those of
            the lowest.
    """

    base: str
    whole: bool
    training_rows: int
    validation_rows: int
    skipped_rows: int
    schedule: StudentSchedule
    validation_losses: tuple[float, ...]

    @classmethod
    def open(cls, directory: PathInput) -> "Student":
        """Read the description in a directory that `distill` wrote.

        Raises:
            TropeError: if student.json is missing, damaged, or from a newer release.
        """
        path = Path(directory, DESCRIPTION_FILE_NAME)
        try:
            values = json.loads(path.read_text("utf-8"))
            if values.pop("format_version") > FORMAT_VERSION:
                raise TropeError(f"{path} is from a newer release. Upgrade trope.")
            values["schedule"] = StudentSchedule(**values["schedule"])
            values["validation_losses"] = tuple(values["validation_losses"])
            return cls(**values)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise TropeError(
                f"{path} is missing or damaged. Give a directory that distillation wrote."
            ) from None

    def save(self, directory: Path) -> None:
        """Write student.json into an existing directory."""
        values = {"format_version": FORMAT_VERSION, **as_dict(self)}
        (directory / DESCRIPTION_FILE_NAME).write_text(json.dumps(values, indent=1), "utf-8")


def is_student(model: ChatModel) -> bool:
    """Return whether `model` is a local model that `distill` trained on whole readings."""
    tokenizer = getattr(model, "tokenizer", None)
    return tokenizer is not None and tokenizer.chat_template == READER_CHAT_TEMPLATE
