"""The options of a reading, as one validated value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from trope.data.text import normalize_sentence
from trope.errors import TropeError, require_choice, require_range
from trope.models.chat.base import StructuredOutput
from trope.reading.languages import CULTURE_NAMES
from trope.reading.record import COMPOSITIONS, MAX_SCENE_WORDS, Reading

MAX_READINGS = 10
SCENE_WORD_LIMIT_RANGE = (10, 200)


@dataclass(frozen=True)
class ReadingOptions:
    """The keyword arguments of `Reader.read`, which documents each.

    Raises:
        TropeError: if a value is invalid.
    """

    culture: str | None = None
    readings: int = 1
    grounding: str | None = None
    scene: str | None = None
    tenor: str | None = None
    vehicle: str | Sequence[str] | None = None
    keep_vehicle: bool = False
    composition: str = "meaning"
    context: str | None = None
    max_scene_words: int = MAX_SCENE_WORDS

    def __post_init__(self) -> None:
        if self.culture:
            require_choice("culture", self.culture, CULTURE_NAMES)
        require_choice("composition", self.composition, COMPOSITIONS)
        require_range("readings", self.readings, 1, MAX_READINGS)
        require_range("max_scene_words", self.max_scene_words, *SCENE_WORD_LIMIT_RANGE)
        if self.readings > 1 and self.scene:
            raise TropeError("`readings` generates alternative scenes. Omit it, or omit `scene`.")
        self.get_user_fields()  # validates the texts

    @property
    def needs_model(self) -> bool:
        """Whether a chat model has to complete the reading."""
        return not (self.grounding and self.scene)

    @property
    def draws_vehicle(self) -> bool:
        """Whether the scene has to show the vehicle."""
        return self.keep_vehicle or self.composition != "meaning"

    def get_user_fields(self) -> StructuredOutput:
        """Return the fields of the model's output that these options determine."""
        user_fields: StructuredOutput = self._normalize_sentences()
        if self.vehicle:
            user_fields["vehicle"] = self._normalize_vehicles()
        if self.vehicle or self.keep_vehicle:
            user_fields["kind"] = "metaphor"
        if self.draws_vehicle:
            user_fields["draw_vehicle"] = True
        return user_fields

    def apply_to(self, reading: Reading) -> Reading:
        """Return an existing reading with the fields that these options give.

        Raises:
            TropeError: if an option can only be applied by reading the text again.
        """
        keeps_culture = self.culture in (None, reading.culture)
        keeps_composition = self.scene or self.composition in ("meaning", reading.composition)
        if self.readings > 1 or not keeps_culture or not keeps_composition:
            raise TropeError(
                "`culture`, `composition` and `readings` cannot change an existing Reading."
                " Give its text instead."
            )
        overrides: dict[str, Any] = self._normalize_sentences()
        if self.vehicle:
            vehicles = tuple(self._normalize_vehicles())
            shows_vehicle = self.keep_vehicle or reading.composition != "meaning"
            excluded = () if shows_vehicle else vehicles
            overrides |= {"vehicle": vehicles, "excluded": excluded, "literal": False}
        if self.composition != "meaning":
            overrides |= {"composition": self.composition, "excluded": ()}
        return replace(reading, **overrides)

    def _normalize_sentences(self) -> dict[str, Any]:
        sentences = {}
        for name in ("grounding", "scene", "tenor"):
            value = getattr(self, name)
            if value is not None:
                sentences[name] = normalize_sentence(value, name)
        return sentences

    def _normalize_vehicles(self) -> list[str]:
        phrases = [self.vehicle] if isinstance(self.vehicle, str) else self.vehicle or ()
        return [normalize_sentence(phrase, "vehicle") for phrase in dict.fromkeys(phrases)]
