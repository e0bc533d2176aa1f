"""Rows from files with one record on each line: JSON Lines and plain text."""

import json
import re
from collections.abc import Sequence

from trope.data.input_file import InputFile
from trope.data.readers.delimited import find_layout
from trope.data.rows import LINE_COLUMN, NumberedRows
from trope.errors import TropeError

# Python and pandas write NaN for a missing number, although JSON has no such value.
JSON_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
AMBIGUOUS_COLUMNS = frozenset(["metaphor", "picture", "photo", "path", "file"])
"""Column names that are as likely to be the title of a poem."""


def iter_json_rows(file: InputFile) -> NumberedRows:
    """Yield the object on each non-empty line.

    Raises:
        TropeError: A line is not a JSON object.
    """
    for line_number, line in enumerate(file.iter_lines(), 1):
        if line.isspace():
            continue
        try:
            row = JSON_DECODER.decode(line)
        except (RecursionError, ValueError):
            row = None
        if not isinstance(row, dict):
            raise TropeError(
                f"{file.name}, line {line_number}, is not a JSON object. Put one on each line."
            )
        yield line_number, row


def iter_line_rows(file: InputFile) -> NumberedRows:
    """Yield a row with `LINE_COLUMN` for each non-empty line."""
    for line_number, line in enumerate(file.iter_lines(), 1):
        if not line.isspace():
            yield line_number, {LINE_COLUMN: line.strip()}


def starts_with_json(file: InputFile) -> bool:
    """Return whether the first non-empty line starts like a JSON object."""
    first_line = next(filter(str.strip, file.iter_lines()), "")
    return bool(re.match(r'\s*\{\s*"', first_line))


def starts_with_header(file: InputFile, expected_columns: Sequence[str]) -> bool:
    """Return whether plain text is a delimited table, as opposed to prose or verse.

    A line such as "Metaphor, my old friend" names a column only by coincidence.
    """
    layout = find_layout(file, expected_columns)
    if not layout:
        return False
    header = layout.header
    titles = [cell.strip() for cell in header.cells]
    is_specific = not AMBIGUOUS_COLUMNS.issuperset(header.match_columns(expected_columns))
    are_identifiers = all(re.fullmatch(r"[a-z0-9_]*", title) for title in titles)
    if len(titles) == 1:
        is_first_line = header == layout.leading_rows[0]
        return is_first_line and (are_identifiers or (is_specific and titles[0].isalnum()))
    if layout.has_space_after_delimiter:
        return are_identifiers
    return layout.delimiter == "\t" or is_specific or not any(" " in title for title in titles)
