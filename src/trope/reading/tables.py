"""Parsing readings from tables: the output of `explain`, or GOME's published file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from trope.data.datasets import gome
from trope.data.entries import Entry
from trope.data.rows import (
    LINE_COLUMN,
    Row,
    cell_to_text,
    create_missing_column_error,
    is_missing_value,
    normalize_column_name,
)
from trope.data.tables import Table, TableSources, list_sources, read_tables
from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.reading.languages import CULTURE_NAMES, guess_language, parse_language_code
from trope.reading.record import COMPOSITIONS, Reading
from trope.reading.request import MAX_CONTEXT_CHARACTERS
from trope.reading.words import contains_phrase
from trope.records import Failure, as_dict

if TYPE_CHECKING:
    from trope.reading.reader import Reader

TEXT_COLUMNS = ("text", "sentence", "metaphor")
TRUE_VALUES = ("true", "1", "yes")
PHRASE_SEPARATOR = re.compile("[;,，、；]")
MIN_LONE_SCENE_WORDS = 3

ReadingSources = TableSources | Iterable[Reading | Failure]


@dataclass(frozen=True, kw_only=True)
class ReadingDraft(Reading):
    """A table's row that has no scene yet. The reader keeps the fields that it has.

    Attributes:
        context: the neighbouring sentences.
    """

    context: str | None = None

    def complete(self, reader: "Reader", options: Mapping[str, Any]) -> Reading | Failure:
        """Generate the missing fields.

        Args:
            reader: the reader.
            options: keywords of `Reader.read`. One that is set replaces this row's value.
        """
        keywords = dict(options)
        for name in ("tenor", "vehicle", "grounding", "context"):
            keywords[name] = keywords.get(name) or getattr(self, name) or None
        if not keywords.get("culture") and self.culture in CULTURE_NAMES:
            keywords["culture"] = self.culture
        if keywords.get("composition", "meaning") == "meaning":
            keywords["composition"] = self.composition
        try:
            return reader.read([self.text], **keywords)[0]
        except TropeError as error:  # an invalid cell
            return Failure(self.text, str(error))


def load_readings(sources: ReadingSources) -> list[Reading]:
    """Read tables, or take the list that `explain` returned. See `parse_readings`."""
    items = []
    for item in list_sources(sources):
        items.append(as_dict(item) if isinstance(item, Reading | Failure) else item)
    return parse_readings(read_tables(items, TEXT_COLUMNS))


def parse_readings(tables: Sequence[Table]) -> list[Reading]:
    """Return a reading for each row that has a sentence. A field that a row lacks is empty.

    Raises:
        TropeError: if a table has no text column, a sentence is invalid, or no row has one.
    """
    readings = []
    for table in tables:
        if not table.get_column(*TEXT_COLUMNS, LINE_COLUMN):
            raise create_missing_column_error(table.path, TEXT_COLUMNS)
        for line_number, row in zip(table.lines, table.rows, strict=True):
            try:
                reading = _parse_row(row)
            except TropeError as error:
                raise TropeError(f"{table.path}, line {line_number}: {error}") from None
            if reading:
                readings.append(reading)
    if not readings:
        raise TropeError("No row has a sentence. Fill the text column.")
    return readings


def parse_subject(entry: Entry) -> str | Reading:
    """Return what to draw for a row: its reading as the user left it, or else its sentence.

    A row that has a context or part of a reading, but no scene, gives a `ReadingDraft`.
    """
    cells = _canonicalize_cells(entry.cells)
    context = get_context(entry)
    if not _has_reading_columns(cells):
        cells = {}
    has_fields = any(cells.get(name) for name in ("tenor", "vehicle", "grounding", "scene"))
    if not has_fields and not context:
        return entry.text or ""
    try:
        reading = _create_reading(normalize_sentence(entry.text or ""), cells)
    except TropeError:  # the reader reports an invalid sentence as that row's failure
        return entry.text or ""
    if not reading.scene:
        culture = reading.culture if cells.get("culture") else None
        fields: dict[str, Any] = reading.get_reading_fields() | {"culture": culture}
        return ReadingDraft(**fields, context=context)
    # The negative prompt must not remove what the user wrote into the scene.
    excluded = [name for name in reading.excluded if not contains_phrase(reading.scene, name)]
    return replace(reading, excluded=tuple(excluded))


def get_context(entry: Entry) -> str | None:
    """Return the `context` cell of a row, such as one that `trope find` wrote."""
    for column_name, cell in entry.cells.items():
        if normalize_column_name(column_name) == "context" and not is_missing_value(cell):
            return cell_to_text(cell)[:MAX_CONTEXT_CHARACTERS]
    return None


def _parse_row(row: Row) -> Reading | None:
    cells = _canonicalize_cells(row)
    # In order of preference: beside a text column, `metaphor` may be a label.
    texts = [cells[name] for name in (*TEXT_COLUMNS, LINE_COLUMN) if name in cells]
    if not texts or not texts[0]:
        return None
    return _create_reading(normalize_sentence(texts[0]), cells)


def _create_reading(text: str, cells: dict[str, str]) -> Reading:
    vehicle = _split_phrases(cells.get("vehicle", ""))
    composition = cells.get("composition", "").lower()
    if composition not in COMPOSITIONS:
        composition = "meaning"
    excluded = vehicle if composition == "meaning" else ()
    return Reading(
        text=text,
        tenor=cells.get("tenor", ""),
        vehicle=vehicle,
        grounding=cells.get("grounding", ""),
        scene=cells.get("scene", ""),
        excluded=_split_phrases(cells["excluded"]) if "excluded" in cells else excluded,
        literal=cells.get("literal", "").lower() in TRUE_VALUES,
        culture=parse_language_code(cells.get("culture", "")) or guess_language(text),
        composition=composition,
    )


def _has_reading_columns(cells: dict[str, str]) -> bool:
    """A `vehicle` or a `scene` alone may be the user's own data, such as "Van" or "Act 1"."""
    return "grounding" in cells or len(cells.get("scene", "").split()) >= MIN_LONE_SCENE_WORDS


def _canonicalize_cells(row: Row) -> dict[str, str]:
    """Key each cell's text by its canonical column name. The first non-empty spelling wins."""
    cells: dict[str, str] = {}
    for column_name, cell in row.items():
        name = gome.canonicalize_column_name(column_name)
        if not cells.get(name):
            items = cell if isinstance(cell, list) else [cell]
            text = "; ".join(map(cell_to_text, items))
            cells[name] = "" if gome.is_missing_value(text) else " ".join(text.split())
    return cells


def _split_phrases(text: str) -> tuple[str, ...]:
    phrases = map(str.strip, PHRASE_SEPARATOR.split(text))
    return tuple(phrase for phrase in phrases if phrase)
