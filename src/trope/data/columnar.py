"""Reading tables by column, for long ones whose cells repeat.

Arrow reads a regular table many times as fast as rows can be built in Python. Any other table goes
through `read_tables`, which gives the same cells, or names what is wrong with it.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from pyarrow import csv, parquet, types

from trope.data import paths
from trope.data.formatting import unescape_formula
from trope.data.input_file import open_input_file
from trope.data.readers.delimited import find_layout
from trope.data.rows import cell_to_text, normalize_cell
from trope.data.tables import (
    Table,
    TableSources,
    find_column,
    get_table_path,
    list_sources,
    read_tables,
)

SCALAR_TYPE_TESTS = (
    *(types.is_string, types.is_large_string),
    *(types.is_integer, types.is_floating, types.is_boolean),
)


class Column(NamedTuple):
    """The text of row `i` is `values[indices[i]]`."""

    values: list[str]
    indices: np.ndarray

    @classmethod
    def from_cells(cls, cells: Sequence[str]) -> "Column":
        """Index `cells` by their distinct values, in order of appearance."""
        index_by_value: dict[str, int] = defaultdict(count().__next__)
        indices = np.fromiter(map(index_by_value.__getitem__, cells), np.int64, len(cells))
        return cls(list(index_by_value), indices)

    def map_values(self, function: Callable[[str], str]) -> "Column":
        """Apply `function` to each value, and merge those that it makes equal."""
        mapped = Column.from_cells(list(map(function, self.values)))
        return Column(mapped.values, mapped.indices[self.indices])


@dataclass(frozen=True)
class ColumnTable:
    """A whole table in memory.

    Attributes:
        path: The table's name in messages.
        titles: Its columns.
        lines: The number of the line on which each row starts.
        get_column: Like `Table.get_column`, given a tuple of names.
    """

    path: Path
    titles: tuple[str, ...]
    lines: Sequence[int]
    get_column: Callable[[tuple[str, ...]], Column | None]


def concatenate_columns(columns: Sequence[Column]) -> Column:
    """Return the rows of all `columns`, in order. A value may then be listed more than once."""
    values: list[str] = []
    indices = []
    for column in columns:
        indices.append(column.indices + len(values))
        values += column.values
    return Column(values, np.concatenate(indices))


def read_column_tables(sources: TableSources, expected_columns: Sequence[str]) -> list[ColumnTable]:
    """Read each table of `sources` whole. The arguments and errors are those of `read_tables`."""
    source_list = list_sources(sources)
    tables = [_read_regular_table(source, expected_columns) for source in source_list]
    if tables and all(tables):
        return list(filter(None, tables))
    return list(map(_convert_row_table, read_tables(source_list, expected_columns)))


def _convert_row_table(table: Table) -> ColumnTable:
    def get_column(names: tuple[str, ...]) -> Column | None:
        cells = table.get_column(*names)
        return None if cells is None else Column.from_cells(cells)

    titles = tuple(dict.fromkeys(chain(*table.distinct_headers)))
    return ColumnTable(table.path, titles, table.lines, get_column)


def _read_regular_table(source: Any, expected_columns: Sequence[str]) -> ColumnTable | None:
    is_file = isinstance(source, str | os.PathLike) and paths.is_file(source)
    suffix = paths.get_suffix(source) if is_file else None
    is_frame = isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    try:
        if suffix == ".csv":
            return _read_regular_csv(source, expected_columns)
        if suffix == ".parquet":
            with open_input_file(source) as file:
                return _convert_typed_table(parquet.read_table(file.path), file.name)
        if is_frame and not any(source.index.names):
            table = pyarrow.Table.from_pandas(source, preserve_index=False)
            return _convert_typed_table(table, get_table_path(source))
    except (pyarrow.ArrowException, OverflowError, ValueError):
        return None
    return None


def _read_regular_csv(source: Any, expected_columns: Sequence[str]) -> ColumnTable | None:
    """Return None unless the first line is the header, and each other line is one row of data."""
    with open_input_file(source) as file:
        content = file.path.read_bytes()
        layout = find_layout(file, expected_columns) if content else None
        if not layout or layout.header.line_number > 1 or layout.has_space_after_delimiter:
            return None
        titles = [cell_to_text(unescape_formula(title)) for title in layout.header.cells]
        if len(titles) < 2 or layout.delimiter == "\t":
            return None
        table = csv.read_csv(
            pyarrow.BufferReader(content),
            csv.ReadOptions(column_names=titles, skip_rows=1, encoding=file.encoding),
            csv.ParseOptions(delimiter=layout.delimiter),
            csv.ConvertOptions(column_types=dict.fromkeys(titles, pyarrow.string())),
        )
    if table.num_rows != content.rstrip(b"\r\n").count(b"\n"):
        return None
    first_cells = table.column(0).unique().to_pylist()
    # The row reader skips empty rows and repetitions of the header.
    if not {"", titles[0]}.isdisjoint(cell.strip().lstrip("\ufeff") for cell in first_cells):
        return None
    return _convert_arrow_table(table, file.name, 2, _convert_csv_cell)


def _convert_csv_cell(cell: str) -> str:
    return cell_to_text(unescape_formula(cell))


def _convert_typed_table(table: Any, path: Path) -> ColumnTable | None:
    has_class_names = b"huggingface" in (table.schema.metadata or {})
    if has_class_names or not all(map(_is_scalar_type, table.schema.types)):
        return None
    return _convert_arrow_table(table, path, 1, lambda cell: cell_to_text(normalize_cell(cell)))


def _is_scalar_type(arrow_type: Any) -> bool:
    return any(is_type(arrow_type) for is_type in SCALAR_TYPE_TESTS)


def _convert_arrow_table(
    table: Any, path: Path, first_line: int, convert_cell: Callable[[Any], str]
) -> ColumnTable | None:
    titles = tuple(table.column_names)
    if not table.num_rows or not all(titles) or len(set(titles)) < len(titles):
        return None

    def get_column(names: tuple[str, ...]) -> Column | None:
        title = find_column(path, titles, names)
        if title is None:
            return None
        encoded = table[title].combine_chunks().dictionary_encode(null_encoding="encode")
        values = list(map(convert_cell, encoded.dictionary.to_pylist()))
        return Column(values, encoded.indices.to_numpy().astype(np.int64))

    return ColumnTable(path, titles, range(first_line, first_line + table.num_rows), get_column)
