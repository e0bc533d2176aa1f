"""Tables in memory: DataFrames, Arrow tables, Hugging Face data sets and lists of dicts."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from trope.data.readers.arrow import (
    BATCH_ROW_COUNT,
    IMAGE_BATCH_ROW_COUNT,
    extract_image,
    iter_arrow_rows,
)
from trope.data.rows import NumberedRows, deduplicate_column_names, normalize_cell
from trope.errors import TropeError

IN_MEMORY_PATH = Path("the in-memory table")
"""The name of such a table in messages. Its parent is the working directory, for image paths."""
LIBRARY_TABLE_TYPES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch", "RecordBatchReader"),
    "datasets": ("Dataset", "IterableDataset"),
}


class DataFrame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


InMemoryTable = DataFrame | Iterable[Mapping[str, Any]] | Mapping[str, Any]


def is_in_memory_table(source: object) -> bool:
    """Return whether `source` is a table in memory, as opposed to a path, an image or a list.

    These are: a pandas or Polars DataFrame, an Arrow table, a Hugging Face data set, a list of
    dicts, and a dict of columns or of one row's cells.
    """
    if isinstance(source, str):
        return False
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], Mapping)
    return isinstance(source, Mapping) or _get_library_name(source) is not None


def _get_library_name(source: object) -> str | None:
    # An instance can only exist if its library is already imported.
    for library_name, type_names in LIBRARY_TABLE_TYPES.items():
        for type_name in type_names:
            if isinstance(source, getattr(sys.modules.get(library_name), type_name, ())):
                return library_name
    return None


def iter_in_memory_rows(table: Any) -> NumberedRows:
    """Yield the rows of an in-memory table, numbered from 1, with None in missing cells.

    Raises:
        TropeError: The table is not rectangular.
    """
    match _get_library_name(table):
        case "pandas":
            return _normalize_rows(_iter_pandas_rows(table))
        case "polars":
            # Not through Arrow, which cannot hold a column of PIL images.
            frame = table.collect() if hasattr(table, "collect") else table
            return _normalize_rows(frame.iter_rows(named=True))
        case "pyarrow":
            return iter_arrow_rows(_get_arrow_batches(table), IN_MEMORY_PATH)
        case "datasets":
            batches = table.with_format("arrow").iter(IMAGE_BATCH_ROW_COUNT)
            return iter_arrow_rows(batches, IN_MEMORY_PATH)
    if isinstance(table, Mapping):
        return _normalize_rows(_transpose_columns(table))
    return _normalize_rows(table)


def _get_arrow_batches(table: Any) -> Iterable[Any]:
    if hasattr(table, "to_batches"):
        return table.to_batches(BATCH_ROW_COUNT)
    return table if hasattr(table, "read_next_batch") else [table]


def _iter_pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # A named index is data, such as an ID.
    names = deduplicate_column_names(map(str, frame.columns))
    for cells in frame.itertuples(index=False, name=None):
        yield dict(zip(names, cells, strict=True))


def _transpose_columns(columns: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if any(map(_get_library_name, columns.values())):
        names = ", ".join(map(str, columns))
        raise TropeError(f"The dict contains several tables ({names}). Pass one, or a list.")
    cells_by_name = {name: normalize_cell(cells) for name, cells in columns.items()}
    if not all(isinstance(cells, list) for cells in cells_by_name.values()):
        return [columns]
    if len(set(map(len, cells_by_name.values()))) > 1:
        raise TropeError("The dict's columns differ in length. Give one cell for each row.")
    rows = zip(*cells_by_name.values(), strict=True)
    return [dict(zip(columns, cells, strict=True)) for cells in rows]


def _normalize_rows(rows: Iterable[Any]) -> NumberedRows:
    for row_number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise TropeError(
                f"Row {row_number} of the list is a {type(row).__name__}. Give a dict for each row."
            )
        normalized_row = {
            str(name): extract_image(normalize_cell(cell), name, IN_MEMORY_PATH, row_number)
            for name, cell in row.items()
        }
        yield row_number, normalized_row
