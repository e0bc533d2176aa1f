"""Finding the header in a grid of cells, and naming the cells below it."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from trope.data.rows import (
    NumberedRows,
    Row,
    cell_to_text,
    deduplicate_column_names,
    normalize_column_name,
)

NumberedCells = Iterable[tuple[int, Sequence[Any]]]
"""Each row's cells, with the number of the line on which it starts."""

MAX_LEADING_ROWS = 20
"""The number of non-empty rows among which the header is searched."""
COLUMN_TITLE = re.compile(r"([^\W\d][\w-]{0,24}( [\w-]{1,24})?)?")
"""At most two words, and not a number."""

logger = logging.getLogger("trope")


@dataclass(frozen=True)
class LeadingRow:
    """A non-empty row near the top of a table, which may be a title, the header or data."""

    index: int
    """The position among all rows, including empty ones."""
    line_number: int
    cells: Sequence[Any]

    @property
    def filled_count(self) -> int:
        """The number of non-empty cells."""
        return sum(1 for cell in self.cells if cell_to_text(cell))

    @property
    def width(self) -> int:
        """The number of cells up to the last non-empty one."""
        return max(number for number, cell in enumerate(self.cells, 1) if cell_to_text(cell))

    def match_columns(self, expected_columns: Sequence[str]) -> list[str]:
        """Return those of `expected_columns` that a cell names, in their order."""
        names = set(map(normalize_column_name, self.cells))
        return [name for name in expected_columns if name in names]


def read_leading_rows(grid: NumberedCells) -> list[LeadingRow]:
    """Return the first `MAX_LEADING_ROWS` non-empty rows."""
    rows = (
        LeadingRow(index, line_number, cells)
        for index, (line_number, cells) in enumerate(grid)
        if any(map(cell_to_text, cells))
    )
    return list(islice(rows, MAX_LEADING_ROWS))


def find_header(rows: Sequence[LeadingRow], expected_columns: Sequence[str]) -> LeadingRow | None:
    """Return the first row that names an expected column and is neither a title nor data.

    Args:
        rows: A result of `read_leading_rows`.
        expected_columns: Normalized names, the most specific first.
    """
    candidates = [
        row
        for row in rows
        if row.match_columns(expected_columns) and not _is_data_row(row, rows, expected_columns)
    ]
    if not candidates:
        return None
    first, *others = candidates
    if others and _is_title_of(first, others[0], expected_columns) and others[0] != rows[-1]:
        return others[0]
    return first


def follows_full_row(row: LeadingRow, rows: Sequence[LeadingRow]) -> bool:
    """Return whether the row directly above `row` is as full, and so may be the real header."""
    position = rows.index(row)
    if not position or rows[position - 1].index != row.index - 1:
        return False
    previous = rows[position - 1]
    # One cell fewer, since pandas writes its index without a title.
    return previous.width >= row.width and previous.filled_count >= max(2, row.filled_count - 1)


def _is_data_row(
    row: LeadingRow, rows: Sequence[LeadingRow], expected_columns: Sequence[str]
) -> bool:
    """Detect a value such as "metaphor" under a header that has no expected column."""
    position = rows.index(row)
    if not position:
        return False
    below = rows[position + 1 :]
    if row.filled_count == 1:
        is_single_column = all(other.filled_count == 1 for other in below)
        is_adjacent = rows[position - 1].index == row.index - 1
        return not is_single_column or (is_adjacent and position > 1)
    if below and all(other.width == 1 for other in below):
        return True  # It is only split by a delimiter that the table does not use.
    if not follows_full_row(row, rows):
        return False
    # The second row of a two-row header has only titles, and the match is not a label.
    has_only_titles = all(COLUMN_TITLE.fullmatch(cell_to_text(cell)) for cell in row.cells)
    is_label = row.match_columns(expected_columns) == ["metaphor"]
    return is_label or not has_only_titles


def _is_title_of(title: LeadingRow, header: LeadingRow, expected_columns: Sequence[str]) -> bool:
    """Detect a single cell such as "Text" above a wider header that names the column as well."""
    if title.filled_count > 1 or header.width <= title.width:
        return False
    if any(str(cell).startswith(" ") for cell in header.cells):
        return False  # Prose, split at its commas.
    title_rank, header_rank = (
        expected_columns.index(row.match_columns(expected_columns)[0]) for row in (title, header)
    )
    return header_rank <= title_rank


def log_title_rows(path: Path, rows: Sequence[LeadingRow], header: LeadingRow) -> None:
    """Warn if any of `rows` is above `header`, and therefore not read."""
    if rows[0].index < header.index:
        logger.warning(
            "%s has its header on line %d. The lines above it are not read.",
            path,
            header.line_number,
        )


def iter_named_rows(header: Sequence[Any], grid: NumberedCells) -> NumberedRows:
    """Yield each row of `grid` as a dict, except empty rows and repetitions of `header`.

    A non-empty cell without a title is named "Unnamed: N", as in pandas.
    """
    titles = list(map(cell_to_text, header))
    names = deduplicate_column_names(titles)
    column_count = len(names)
    has_all_names = all(names)
    for line_number, cells in grid:
        if not any(map(cell_to_text, cells)):
            continue
        is_complete = len(cells) == column_count
        if is_complete and cells[-1] == header[-1] and _is_repeated_header(cells, titles):
            continue
        if is_complete and has_all_names:  # Nearly every row, and several times as fast.
            yield line_number, dict(zip(names, cells, strict=True))
        else:
            yield line_number, _name_irregular_row(names, cells)


def _is_repeated_header(cells: Sequence[Any], titles: list[str]) -> bool:
    """Concatenated files repeat the header, possibly with a byte order mark."""
    texts = [cell_to_text(cell).lstrip("\ufeff") for cell in cells]
    return texts == titles


def _name_irregular_row(names: Sequence[str], cells: Sequence[Any]) -> Row:
    row: Row = dict.fromkeys(filter(None, names), "")
    for index, cell in enumerate(cells):
        if index < len(names) and names[index]:
            row[names[index]] = cell
        elif cell_to_text(cell):
            row[f"Unnamed: {index}"] = cell
    return row
