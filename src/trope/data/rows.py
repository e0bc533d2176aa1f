"""The types of a table's rows, and the normalization of column names and cells."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from trope.data.paths import format_names
from trope.errors import TropeError

Row = dict[str, Any]
"""Cells by column title."""
NumberedRows = Iterator[tuple[int, Row]]
"""Each row with the number of the line on which it starts, from 1."""

LINE_COLUMN = "line"
"""The only column of a document or plain text file."""
EXCEL_ERRORS = ("#N/A", "#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!")
NULL_MARKERS = frozenset(["NA", "N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", *EXCEL_ERRORS])
"""What R, pandas, databases and Excel export for a cell without a value."""
MISSING_VALUE_MARKERS = frozenset([*map(str.casefold, NULL_MARKERS), "", "-", "--", "–", "—"])


def normalize_column_name(name: object) -> str:
    """Remove case, whitespace and punctuation, so that "Pic_id" equals "pic id"."""
    return re.sub(r"[\W_]+", "", cell_to_text(name).casefold())


def cell_to_text(cell: object) -> str:
    """Return the cell as stripped text with Unix line endings. None gives the empty string."""
    if cell is None:
        return ""
    text = str(cell).strip()
    if "\r" in text:
        return text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def is_missing_value(cell: object) -> bool:
    """Return whether a label, rating or path is absent: empty, or a marker such as NULL or "-"."""
    text = cell_to_text(cell)
    # Python exports "None". In lower case, it can be a label.
    return text.casefold() in MISSING_VALUE_MARKERS or text == "None"


def normalize_cell(cell: Any) -> Any:
    """Convert a library's value to a built-in one, and every kind of missing value to None."""
    if cell is None or type(cell) in (str, int, bool):
        return cell
    if isinstance(cell, float):
        return float(cell) if math.isfinite(cell) else None
    if isinstance(cell, dict):
        return {key: normalize_cell(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return [normalize_cell(item) for item in cell]
    pandas = sys.modules.get("pandas")
    if pandas and (cell is pandas.NA or cell is pandas.NaT):
        return None
    if pandas and isinstance(cell, pandas.Timestamp):
        return cell.to_pydatetime(warn=False)
    if hasattr(cell, "tolist"):  # NumPy scalars and arrays, and Series.
        return normalize_cell(cell.tolist())
    return cell


def deduplicate_column_names(titles: Iterable[str]) -> list[str]:
    """Append underscores to repeated titles, so that no column overwrites another."""
    names: list[str] = []
    for title in titles:
        while title and title in names:
            title += "_"
        names.append(title)
    return names


def create_missing_column_error(
    path: Path, expected_columns: Sequence[str], titles: Iterable[object] = ()
) -> TropeError:
    """Create the error for a table that has none of `expected_columns`.

    Args:
        path: The table.
        expected_columns: Alternative names, of which the message gives the first two.
        titles: The columns that the table has, if known.
    """
    names = [repr(title[:30]) for title in map(cell_to_text, titles) if title]
    actual = f", only {format_names(names)}" if names else ""
    expected = " or ".join(expected_columns[:2])
    return TropeError(f"{path} has no column named {expected}{actual}. Add one to its header.")
