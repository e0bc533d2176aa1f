"""Rows from CSV and TSV files, read as a stream."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from trope.data.encodings import MAX_LINE_CHARACTERS
from trope.data.formatting import unescape_formula
from trope.data.input_file import InputFile
from trope.data.paths import get_suffix
from trope.data.readers.header import (
    LeadingRow,
    NumberedCells,
    find_header,
    iter_named_rows,
    log_title_rows,
    read_leading_rows,
)
from trope.data.rows import NumberedRows, create_missing_column_error
from trope.errors import TropeError

DELIMITERS = ",;\t|"
NO_DELIMITER = "\ud800"
"""A surrogate, which decoded text never contains, so that a single column is never split."""
MAX_SAMPLE_LINES = 1000
MARKDOWN_FENCE_ROW = ["```"]
"""The last line of a table that is copied from a chat or a README."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


@dataclass(frozen=True)
class DelimitedLayout:
    """The delimiter of a text file, and the rows that it gives at the top."""

    delimiter: str
    header: LeadingRow
    leading_rows: list[LeadingRow]

    @property
    def has_space_after_delimiter(self) -> bool:
        """Whether the header is written like `text, label`."""
        return any(cell.startswith(" ") for cell in self.header.cells[1:])


def find_layout(file: InputFile, expected_columns: Sequence[str]) -> DelimitedLayout | None:
    """Return the delimiter under which the header names an expected column, if there is one."""
    lines = list(islice(file.iter_lines(), MAX_SAMPLE_LINES))
    rows_by_delimiter = {
        delimiter: read_leading_rows(_parse_sample(lines, delimiter)) for delimiter in DELIMITERS
    }
    layouts = []
    for delimiter, rows in rows_by_delimiter.items():
        header = find_header(rows, expected_columns)
        if header:
            layouts.append(DelimitedLayout(delimiter, header, rows))
    # Under any other delimiter, the line `text,` or `,text` is one cell that normalizes to "text".
    layouts.sort(key=lambda layout: (layout.header.line_number, -len(layout.header.cells)))
    for layout in layouts:
        if len(layout.header.cells) > 1 or not _is_title_line(layout, layouts):
            return layout
    return None


def _is_title_line(layout: DelimitedLayout, layouts: Iterable[DelimitedLayout]) -> bool:
    """Return whether another delimiter shows that a one-cell header is the title of a table."""
    for other in layouts:
        titles = [row for row in other.leading_rows if row.index < other.header.index]
        is_above = any(row.line_number == layout.header.line_number for row in titles)
        if is_above and len(other.header.cells) > 1:
            return True
    return False


def _parse_sample(lines: Iterable[str], delimiter: str) -> NumberedCells:
    """Parse leniently, since most delimiters that are tried are wrong."""
    reader = csv.reader(lines, delimiter=delimiter)
    line_number = 1
    with suppress(csv.Error):
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1


def iter_delimited_rows(
    file: InputFile,
    expected_columns: Sequence[str],
    allows_extra_cells: Callable[[Sequence[str]], bool],
) -> NumberedRows:
    """Yield the rows below the header.

    Args:
        file: A text file that is delimited by one of `DELIMITERS`.
        expected_columns: The header is the first row that names one of these.
        allows_extra_cells: Says, from the header, whether a row may have more cells than it.

    Raises:
        TropeError: There is no such header, or a row is malformed.
    """
    layout = find_layout(file, expected_columns)
    if not layout:
        first_line = next(filter(str.strip, file.iter_lines()), "")
        titles = first_line.split(max(DELIMITERS, key=first_line.count))
        raise create_missing_column_error(file.name, expected_columns, titles)
    log_title_rows(file.name, layout.leading_rows, layout.header)
    delimiter = _get_row_delimiter(file, layout)
    grid = _parse_rows(file, layout, delimiter)
    _, header = next(grid)
    if allows_extra_cells(header):
        return iter_named_rows(header, grid)
    return iter_named_rows(header, _reject_extra_cells(file, grid, len(header), delimiter))


def _get_row_delimiter(file: InputFile, layout: DelimitedLayout) -> str:
    """Keep a single column's lines whole, unless a CSV file has cells without a title."""
    if len(layout.header.cells) > 1:
        return layout.delimiter
    suffix = get_suffix(file.name)
    if suffix == ".tsv":
        return "\t"
    for row in layout.leading_rows:
        has_extra_cell = any(cell[:1] not in " " for cell in row.cells[1:])
        if suffix == ".csv" and row.index > layout.header.index and has_extra_cell:
            return layout.delimiter
    return NO_DELIMITER


def _iter_table_lines(file: InputFile, layout: DelimitedLayout) -> Iterator[str]:
    return islice(file.iter_lines(), layout.header.line_number - 1, None)


def _parse_rows(
    file: InputFile, layout: DelimitedLayout, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield the header and all rows below it."""
    has_literal_quotes = _has_literal_quotes(file, layout, delimiter)
    reader = csv.reader(
        _iter_table_lines(file, layout),
        delimiter=delimiter,
        skipinitialspace=layout.has_space_after_delimiter,
        quoting=csv.QUOTE_NONE if has_literal_quotes else csv.QUOTE_MINIMAL,
        strict=True,
    )
    first_line_number = line_number = layout.header.line_number
    try:
        for cells in reader:
            if "'" in "".join(cells):
                cells = list(map(unescape_formula, cells))
            if cells != MARKDOWN_FENCE_ROW:
                yield line_number, cells
            line_number = first_line_number + reader.line_num
    except csv.Error as error:
        raise TropeError(
            f"{file.name}, line {line_number}, is not valid CSV ({error}). Check its quotes."
        ) from None


def _has_literal_quotes(file: InputFile, layout: DelimitedLayout, delimiter: str) -> bool:
    """Return whether quotes are ordinary characters, as in TSV that no spreadsheet wrote.

    That is so if every line has all the columns, and CSV's quoting fails or would join lines.
    """
    if delimiter not in ("\t", NO_DELIMITER):
        return False
    delimiter_count = len(layout.header.cells) - 1
    has_quotes = False
    for line in _iter_table_lines(file, layout):
        if line.count(delimiter) != delimiter_count and not line.isspace():
            return False
        has_quotes = has_quotes or '"' in line
    if not has_quotes:
        return False
    reader = csv.reader(_iter_table_lines(file, layout), delimiter=delimiter, strict=True)
    try:
        row_count = sum(1 for _ in reader)
    except csv.Error as error:
        # An unclosed quote in a file named .csv is damage, such as truncation.
        return get_suffix(file.name) != ".csv" or "end of data" not in str(error)
    # A byte order mark indicates a spreadsheet or trope, both of which quote line breaks.
    return row_count < reader.line_num and delimiter_count > 0 and file.encoding == "utf-8"


def _reject_extra_cells(
    file: InputFile, grid: NumberedCells, column_count: int, delimiter: str
) -> NumberedCells:
    for line_number, cells in grid:
        if len(cells) > column_count and any(map(str.strip, cells[column_count:])):
            raise TropeError(
                f"{file.name}, line {line_number}, has {len(cells)} cells under {column_count}"
                f" columns. Put quotes around text that contains {delimiter!r}."
            )
        yield line_number, cells
