"""The layout of GOME's published readings (elaborations.jsonl)."""

import re

from trope.data.rows import normalize_column_name

# A language model wrote the file's keys, in about twenty spellings.
COLUMN_PATTERNS = {
    "tenor": re.compile("tenors?(preferably|to|be|included?)*"),
    "vehicle": re.compile("vehicles?(preferably|to|be|excluded?|avoided)*"),
    "grounding": re.compile("(the|conceptual)?groundings?"),
    "scene": re.compile("(visual|metaphor)?elaboration"),
}
MISSING_VALUES = ("", "none", "na")


def canonicalize_column_name(column_name: str) -> str:
    """Return the reading field that a GOME key stands for, or else the normalized name."""
    normalized_name = normalize_column_name(column_name)
    for field_name, pattern in COLUMN_PATTERNS.items():
        if pattern.fullmatch(normalized_name):
            return field_name
    return normalized_name


def is_missing_value(text: str) -> bool:
    """Return whether a cell is blank, or is one of the file's placeholders, such as "N/A"."""
    return normalize_column_name(text) in MISSING_VALUES
