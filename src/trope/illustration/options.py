"""The settings of `trope.illustrate`, as one validated value."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from trope.config import Chat, Drawing
from trope.errors import TropeError, require_range
from trope.illustration.comparison import FIGURE_NAMES
from trope.illustration.illustrator import MAX_CANDIDATES
from trope.reading.api import ReaderInput, get_reader
from trope.reading.options import ReadingOptions
from trope.reading.reader import Reader


@dataclass(frozen=True, kw_only=True)
class IllustrationOptions:
    """The picklable settings of an illustration. `trope.illustrate` documents each field.

    `drawing.device`, `drawing.precision` and `drawing.keep_vehicle` apply to the reader too.

    Raises:
        TropeError: a value is invalid.
    """

    drawing: Drawing = field(default_factory=Drawing)
    reader: ReaderInput = None
    culture: str | None = None
    readings: int = 1
    grounding: str | None = None
    scene: str | None = None
    tenor: str | None = None
    vehicle: str | Sequence[str] | None = None
    composition: str = "meaning"
    candidates: int = 1
    judge: Chat | None = None
    retries: int = 0
    maps: bool = False
    sheet: bool = False

    def __post_init__(self) -> None:
        require_range("candidates", self.candidates, 1, MAX_CANDIDATES)
        if self.figure_names and self.drawing.url:
            raise TropeError("`maps` and `sheet` need a local image model. Remove `Drawing.url`.")
        if self.judge is not None or self.retries:
            from trope.illustration.judging import validate_judge

            validate_judge(self.judge, self.retries)
        _ = self.reading_options, self.get_reader()  # each validates its settings

    @property
    def figure_names(self) -> list[str]:
        """The figures to save beside each image."""
        return [name for name in FIGURE_NAMES if getattr(self, name)]

    @property
    def reading_options(self) -> ReadingOptions:
        """The options that the reader takes."""
        vehicles = [self.vehicle] if isinstance(self.vehicle, str) else self.vehicle
        return ReadingOptions(
            culture=self.culture,
            readings=self.readings,
            grounding=self.grounding,
            scene=self.scene,
            tenor=self.tenor,
            vehicle=tuple(vehicles) if self.vehicle and vehicles else None,
            keep_vehicle=self.drawing.keep_vehicle,
            composition=self.composition,
        )

    def get_reader(self) -> Reader:
        """Return the reader, without loading its weights."""
        return get_reader(self.reader, self.drawing.device, self.drawing.precision)
