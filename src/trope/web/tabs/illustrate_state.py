"""The reading behind the Illustrate tab's fields, and which fields the visitor wrote."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from trope.data.text import normalize_text
from trope.reading.record import Reading

WRITTEN_FIELDS = ("grounding", "scene", "pairs")
"""The fields that both the visitor and the models write."""


@dataclass(frozen=True)
class ReadingState:
    """What the models last proposed. The browser holds it, so it outlasts a server's restart.

    A field that is neither empty nor equal to its suggestion is the visitor's own, and is replaced
    only on request.

    Attributes:
        reading: the latest reading, which supplies the tenor and the vehicles.
        concepts: the readings to choose from, or none.
        suggestions: the proposed value of each of `WRITTEN_FIELDS`.
    """

    reading: Reading | None = None
    concepts: tuple[Reading, ...] = ()
    suggestions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str | None) -> "ReadingState":
        """Parse the result of `to_json`. An empty `text` gives the initial state."""
        return _ADAPTER.validate_json(text) if text else cls()

    def to_json(self) -> str:
        """Return the value of the form's hidden component."""
        return _ADAPTER.dump_json(self).decode()

    def find_reading(self, text: str, composition: str) -> Reading | None:
        """Return the reading if it is of `text`, apart from case and punctuation, or else None."""
        if self.reading is None or self.reading.composition != composition:
            return None
        if normalize_text(self.reading.text) != normalize_text(text):
            return None
        return replace(self.reading, text=" ".join(text.split()))

    def select_edits(self, field_values: Mapping[str, str]) -> dict[str, str]:
        """Return those of `field_values` that the visitor wrote."""
        return {
            name: value
            for name, value in field_values.items()
            if value and value != self.suggestions.get(name)
        }

    def accept_reading(
        self, reading: Reading, pairs: str, edits: Mapping[str, str]
    ) -> "ReadingState":
        """Return the state after a new reading.

        Args:
            reading: the new reading. Its alternatives become the concepts.
            pairs: the pairs that the parser proposes, as text.
            edits: the visitor's values. One that `reading` merely repeats is no suggestion.
        """
        proposed = {"grounding": reading.grounding, "scene": reading.scene, "pairs": pairs}
        suggestions = {name: text for name, text in proposed.items() if text != edits.get(name)}
        first_concept = replace(reading, alternatives=())
        concepts = self.concepts if self.find_reading(reading.text, reading.composition) else ()
        if reading.alternatives:
            concepts = (first_concept, *reading.alternatives)
        return ReadingState(first_concept, concepts, suggestions)

    def discard_edits(self, field_values: Mapping[str, str]) -> "ReadingState":
        """Return a state in which the next reading replaces these `field_values`."""
        return replace(self, suggestions=self.suggestions | dict(field_values))


_ADAPTER = TypeAdapter(ReadingState)
