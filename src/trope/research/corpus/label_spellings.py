"""Decides which cells of a column are the same label, and which are missing."""

from collections.abc import Mapping

from trope.data.labels import METAPHOR, SENTIMENT, canonicalize_label, normalize_label
from trope.data.rows import is_missing_value

ASCII_PUNCTUATION = str.maketrans("‘’“”‐‑–—", "''\"\"----")
"""Reverses a word processor's replacement of quotes and hyphens."""
BOOLEAN_WORDS = {"true": "1", "yes": "1", "是": "1", "false": "0", "no": "0", "否": "0"}
BOOLEAN_LETTER_SETS = ({"y", "n"}, {"t", "f"})


def canonicalize_cell(column: str, cell: str) -> str:
    """Return `canonicalize_label` of a cell, with ASCII quotes and hyphens."""
    return canonicalize_label(column, cell).translate(ASCII_PUNCTUATION)


def map_cells_to_labels(column: str, cells: set[str], merge_synonyms: bool) -> dict[str, str]:
    """Return the label of each distinct cell of a column. A missing value maps to "".

    Args:
        column: The column's name.
        cells: Its distinct cells.
        merge_synonyms: Give `1`, `TRUE` and `yes` one label, and so on, whatever the column's name.
    """
    present_cells = {cell for cell in cells if not is_missing_value(cell)}
    if "+" in present_cells:  # on this scale, "-" is a label
        present_cells.add("-")
    if any(map(_is_free_text, present_cells)):  # and beside "Mild" and "Severe", "None" is one
        present_cells.add("None")
    label_by_cell = {
        cell: canonicalize_cell(column, cell) if cell in present_cells else "" for cell in cells
    }
    if not merge_synonyms:
        return label_by_cell
    synonyms = _find_synonyms(set(label_by_cell.values()) - {""})
    return {cell: synonyms.get(label, label) for cell, label in label_by_cell.items()}


def _is_free_text(cell: str) -> bool:
    """Return whether a cell is a word that is neither a binary label nor a sentiment."""
    key = normalize_label(cell)
    return key.isalpha() and key not in METAPHOR and key not in SENTIMENT


def _find_synonyms(labels: set[str]) -> Mapping[str, str]:
    """Map a column's labels to one spelling each, by what they are and not by the column's name.

    Abbreviations merge only if the whole column is on one scale: N and F are both false in a
    yes/no column, but two classes in a column of codes.
    """
    keys = set(map(normalize_label, labels))
    letters = {key for key in keys if len(key) == 1 and key.isascii() and key.isalpha()}
    is_one_convention = any(letters <= letter_set for letter_set in BOOLEAN_LETTER_SETS)
    has_both_conventions = letters == set().union(*BOOLEAN_LETTER_SETS)
    if keys <= METAPHOR.keys() and (is_one_convention or has_both_conventions):
        return {label: canonicalize_label("metaphor", label) for label in labels}
    if keys <= SENTIMENT.keys():
        return {label: canonicalize_label("sentiment", label) for label in labels}
    return BOOLEAN_WORDS
