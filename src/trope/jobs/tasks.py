"""What a job does with each batch of entries: detect, explain or illustrate."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from trope.config import Chat
from trope.data.paths import PathInput
from trope.data.rows import Row
from trope.data.sources import Entry
from trope.detection.record import Detection, ExplainedDetection
from trope.errors import TropeError
from trope.files import compute_fingerprint
from trope.illustration.options import IllustrationOptions
from trope.illustration.record import Illustration
from trope.illustration.runner import IllustrationRunner
from trope.illustration.subjects import needs_reader
from trope.reading.api import ReaderInput, get_reader
from trope.reading.options import ReadingOptions
from trope.reading.reader import BATCH_SIZE, Reader
from trope.reading.record import Reading
from trope.reading.tables import get_context, parse_subject
from trope.records import as_dict

if TYPE_CHECKING:
    from trope.detection.detector import Detector

EntryBatches = Iterable[Sequence[Entry]]
TEXT_ONLY_COST = 1 / 16
"""The cost of detecting on a text alone, relative to an image."""


@dataclass(frozen=True)
class Task(ABC):
    """A command with its settings.

    The fields are picklable settings. The object that owns the models is a cached property, so
    it is created once in each process and held until the job ends.
    """

    name: ClassVar[str]
    """The label in progress reports."""
    max_batch_cost: ClassVar[int]
    """The largest batch, in the units of `estimate_cost`."""
    has_reusable_results: ClassVar[bool] = True
    """Whether a later run may use a result from the journal."""

    @property
    @abstractmethod
    def record_type(self) -> type:
        """The dataclass of a successful result."""

    @property
    def group_size(self) -> int:
        """The number of consecutive entries that are cheaper to compute in one process."""
        return 1

    def list_columns(self) -> list[str]:
        """Return the names of the result columns."""
        return [field.name for field in fields(self.record_type) if field.repr]

    def list_replaced_columns(self, input_names: Collection[str]) -> list[str]:
        """Return the input's columns that the result's of the same name replace in the output."""
        return []

    def estimate_cost(self, entry: Entry) -> float:
        """Return the relative time that `entry` takes."""
        return 1

    def describe_cells(self, entry: Entry) -> str:
        """Return what the entry's other columns contribute to its result."""
        return ""

    @abstractmethod
    def get_fingerprint(self, entry: Entry) -> str:
        """Return a hash of all that the entry's result depends on, other than the entry itself."""

    @abstractmethod
    def process_batches(self, batches: EntryBatches) -> Iterator[list[Row]]:
        """Yield one list of results for each batch. The next batch may be requested early."""


@dataclass(frozen=True)
class DetectTask(Task):
    """`trope.detect`, with the parameters of that function."""

    name = "Detecting"
    max_batch_cost = 16

    detector: "PathInput | Detector | None" = None
    explain: bool = False
    vision: Chat | None = None
    device: str = "auto"
    precision: str = "auto"
    ocr: bool = True

    @property
    def record_type(self) -> type:
        return ExplainedDetection if self.explain else Detection

    def estimate_cost(self, entry: Entry) -> float:
        return 1 if entry.image else TEXT_ONLY_COST

    def get_fingerprint(self, entry: Entry) -> str:
        return self._fingerprint

    def process_batches(self, batches: EntryBatches) -> Iterator[list[Row]]:
        results = self._detector.predict_batches(
            batches, explain=self.explain, vision=self.vision, ocr=self.ocr
        )
        for batch_results in results:
            yield [as_dict(result) for result in batch_results]

    @cached_property
    def _detector(self) -> "Detector":
        from trope.detection.api import get_detector

        return get_detector(self.detector, self.device, self.precision)

    @cached_property
    def _fingerprint(self) -> str:
        model_fingerprint = self._detector.get_fingerprint()
        return compute_fingerprint(
            self.name, version("trope"), model_fingerprint, self.explain, self.vision, self.ocr
        )


@dataclass(frozen=True)
class ExplainTask(Task):
    """`trope.explain`, with the parameters of that function."""

    name = "Explaining"
    max_batch_cost = BATCH_SIZE

    options: ReadingOptions
    reader: ReaderInput = None
    device: str = "auto"
    precision: str = "auto"

    @property
    def record_type(self) -> type:
        return Reading

    def describe_cells(self, entry: Entry) -> str:
        return get_context(entry) or ""

    def get_fingerprint(self, entry: Entry) -> str:
        return self._fingerprint + self.describe_cells(entry)

    def process_batches(self, batches: EntryBatches) -> Iterator[list[Row]]:
        for batch in batches:
            texts = [entry.text or "" for entry in batch]
            keywords = dict(vars(self.options))
            keywords["context"] = [get_context(entry) or self.options.context for entry in batch]
            yield [as_dict(result) for result in self._reader.read(texts, **keywords)]

    @cached_property
    def _reader(self) -> Reader:
        return get_reader(self.reader, self.device, self.precision)

    @cached_property
    def _fingerprint(self) -> str:
        model_fingerprint = self._reader.get_fingerprint() if self.options.needs_model else None
        return compute_fingerprint(self.name, version("trope"), model_fingerprint, self.options)


@dataclass(frozen=True)
class IllustrateTask(Task):
    """`trope.illustrate` into a directory.

    A file's name is derived from its text, seed and settings, so the directory records which
    images are done. A result in the journal could refer to a file that has been deleted.
    """

    name = "Illustrating"
    max_batch_cost = 1
    has_reusable_results = False

    options: IllustrationOptions
    output_directory: Path
    seed_count: int

    @property
    def record_type(self) -> type:
        return Illustration

    @property
    def group_size(self) -> int:
        return self.seed_count  # a sentence is read once for all of its seeds

    def list_replaced_columns(self, input_names: Collection[str]) -> list[str]:
        is_reading_table = "grounding" in input_names
        return [field.name for field in fields(Reading)] if is_reading_table else []

    def describe_cells(self, entry: Entry) -> str:
        return repr(parse_subject(entry))

    def get_fingerprint(self, entry: Entry) -> str:
        subject = parse_subject(entry)
        uses_reader = needs_reader(subject, self.options.reading_options)
        if uses_reader not in self._fingerprints:
            self._fingerprints[uses_reader] = self._compute_fingerprint(uses_reader)
        return compute_fingerprint(self._fingerprints[uses_reader], subject)

    def process_batches(self, batches: EntryBatches) -> Iterator[list[Row]]:
        for batch in batches:
            results = [
                self._runner.illustrate(parse_subject(entry), entry.seed or 0) for entry in batch
            ]
            yield [as_dict(result) for result in results]

    @cached_property
    def _runner(self) -> IllustrationRunner:
        return IllustrationRunner(self.options, self.output_directory)

    @cached_property
    def _fingerprints(self) -> dict[bool, str]:
        return {}

    def _compute_fingerprint(self, uses_reader: bool) -> str:
        try:
            fingerprint = self._runner.get_fingerprint(uses_reader)
        except TropeError:  # such as a device that only a cluster's workers have
            fingerprint = repr(self.options)
        return compute_fingerprint(fingerprint, self.options.figure_names)
