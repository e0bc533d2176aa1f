"""The record of one metaphor's reading."""

from dataclasses import dataclass, fields
from typing import Any

from trope.records import Record

COMPOSITIONS = ("meaning", "fusion", "juxtaposition")
MAX_SCENE_WORDS = 30
"""The default limit, with which a scene and its grounding fit CLIP's 77 tokens."""


@dataclass(frozen=True, kw_only=True)
class Reading(Record):
    """An interpretation of one sentence, and a scene that shows it.

    Attributes:
        text: the sentence, on one line.
        tenor: what the sentence is about.
        vehicle: the figurative phrases, in the sentence's own words.
        grounding: the quality that the vehicle gives the tenor, stated literally in English.
        scene: one English sentence that can be drawn.
        excluded: what the image must not show, in English: the vehicles, unless the scene needs
            them.
        literal: whether the reader found no metaphor.
        culture: the ISO 639-1 code of the language whose associations were applied, such as "en"
            or "es". None if the language is unknown.
        composition: "meaning" if the scene shows the grounding without the vehicle, "fusion" if it
            merges tenor and vehicle, or "juxtaposition" if it shows them side by side.
        reader: the chat model's name, or None if the user wrote the reading.
        alternatives: readings of the same sentence with other groundings and scenes.
    """

    text: str
    tenor: str
    vehicle: tuple[str, ...]
    grounding: str
    scene: str
    excluded: tuple[str, ...] = ()
    literal: bool = False
    culture: str | None = "en"
    composition: str = "meaning"
    reader: str | None = None
    alternatives: "tuple[Reading, ...]" = ()

    def get_reading_fields(self) -> dict[str, Any]:
        """Return the values of `Reading`'s own fields, to construct a record that extends it."""
        return {field.name: getattr(self, field.name) for field in fields(Reading)}
