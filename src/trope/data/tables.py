"""Reading tables from any source, as a stream of rows or whole."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, cast

from trope import garbage_collection
from trope.data import documents, paths
from trope.data.datasets import multimm
from trope.data.frames import IN_MEMORY_PATH, InMemoryTable, is_in_memory_table, iter_in_memory_rows
from trope.data.images import is_image_name
from trope.data.input_file import InputFile, get_source_path, open_input_file
from trope.data.paths import PathInput as PathInput
from trope.data.readers import arrow, delimited, lines, workbook
from trope.data.rows import (
    NumberedRows,
    Row,
    cell_to_text,
    create_missing_column_error,
    normalize_column_name,
)
from trope.data.table_file import TableFile, to_table_file
from trope.errors import TropeError

TableSource = PathInput | InMemoryTable
"""A path, a `TableFile`, "-" for standard input, or a table in memory."""
TableSources = TableSource | Iterable[TableSource]


@dataclass(frozen=True)
class Table:
    """A whole table in memory.

    Attributes:
        path: The table's name in messages. Image paths are relative to its parent.
        rows: The cells of each row by column title.
        lines: The number of the line on which each row starts.
        from_directory: Whether the file was found in a directory, not named by the user.
    """

    path: Path
    rows: tuple[Row, ...]
    lines: tuple[int, ...]
    from_directory: bool = False

    @cached_property
    def distinct_headers(self) -> list[tuple[str, ...]]:
        """The column titles of the rows. They can differ between rows, as in JSON Lines."""
        return list(dict.fromkeys(map(tuple, self.rows)))

    def get_column(self, *names: str) -> list[str] | None:
        """Return the text of the cells under the first of `names` that the table has, or None.

        Args:
            names: Alternative column names, as `normalize_column_name` returns them.
        """
        titles = {header: find_column(self.path, header, names) for header in self.distinct_headers}
        title, *other_titles = set(titles.values()) or [None]
        if other_titles:
            return [cell_to_text(row.get(titles[tuple(row)] or "")) for row in self.rows]
        return [cell_to_text(row[title]) for row in self.rows] if title else None

    def require_column(self, *names: str) -> list[str]:
        """Like `get_column`, but raise `TropeError` if the column or one of its cells is absent."""
        cells = self.get_column(*names)
        if cells is None:
            raise create_missing_column_error(self.path, names, self.rows[0])
        if "" in cells:
            line_number = self.lines[cells.index("")]
            raise TropeError(
                f"{self.path}, line {line_number}: the {names[0]} is missing. Fill it in."
            )
        return cells


@lru_cache(maxsize=64)
def find_column(path: Path, titles: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    """Return the title that spells the first of `names` that is among `titles`, or None.

    Raises:
        TropeError: Several titles of the table at `path` spell that name.
    """
    for name in names:
        matches = [title for title in titles if normalize_column_name(title) == name]
        if len(matches) > 1:
            raise TropeError(f"{path} has {len(matches)} '{name}' columns. Rename one.")
        if matches:
            return matches[0]
    return None


def list_sources(sources: Any) -> list[Any]:
    """Return one source or an iterable of them as a list. A list of dicts is one source."""
    is_single = isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable)
    if is_single or is_in_memory_table(sources):
        return [sources]
    items = list(sources)
    return [items] if is_in_memory_table(items) else items


def get_table_path(source: TableSource) -> Path:
    """Return the `Table.path` of a source."""
    if is_in_memory_table(source):
        return IN_MEMORY_PATH
    return get_source_path(cast(PathInput, source))


def iter_rows(source: TableSource, expected_columns: Sequence[str]) -> NumberedRows:
    """Yield the rows of one table, or the lines of one document, as a stream.

    Args:
        source: The format of a file is that of its extension.
        expected_columns: Normalized column names. The header is the first row that has one.

    Raises:
        TropeError: The source cannot be read, is malformed, or has no rows.
    """
    if is_in_memory_table(source):
        rows = iter_in_memory_rows(source)
    else:
        rows = _iter_file_rows(cast(PathInput, source), expected_columns)
    path = get_table_path(source)
    first = next(rows, None)
    if first is None:
        raise TropeError(f"{path} has no rows. Add some.")
    rows = chain([first], rows)
    if multimm.is_release_header(first[1]):
        rows = multimm.add_image_column(path, rows)
    yield from rows


def _iter_file_rows(source: PathInput, expected_columns: Sequence[str]) -> NumberedRows:
    with open_input_file(source) as file:
        multimm.select_tables([file.name])  # Explains a split file that has only a notice.
        if file.path.stat().st_size:
            yield from _select_reader(file, expected_columns)


def _select_reader(file: InputFile, expected_columns: Sequence[str]) -> NumberedRows:
    suffix = paths.get_suffix(file.name)
    if suffix in paths.WORKBOOK_SUFFIXES:
        return workbook.iter_workbook_rows(file, expected_columns)
    if suffix == ".parquet":
        return arrow.iter_parquet_rows(file)
    if suffix in (".docx", *documents.MARKDOWN_SUFFIXES):
        return documents.iter_document_rows(file)
    is_plain_text = suffix in (".txt", "")
    if suffix in (".jsonl", ".ndjson") or (is_plain_text and lines.starts_with_json(file)):
        return lines.iter_json_rows(file)
    if is_plain_text and not lines.starts_with_header(file, expected_columns):
        return lines.iter_line_rows(file)
    return delimited.iter_delimited_rows(file, expected_columns, multimm.has_trailing_notes)


def read_table(
    source: TableSource, expected_columns: Sequence[str], from_directory: bool = False
) -> Table:
    """Read one table whole. The arguments and errors are those of `iter_rows`."""
    with garbage_collection.pause_garbage_collection():
        line_numbers, rows = zip(*iter_rows(source, expected_columns), strict=True)
    return Table(get_table_path(source), rows, line_numbers, from_directory)


def read_tables(sources: TableSources, expected_columns: Sequence[str]) -> list[Table]:
    """Read each table of `sources` whole, in order.

    Args:
        sources: One or more of: a table, a directory of tables, "-", or a table in memory.
        expected_columns: See `iter_rows`.

    Raises:
        TropeError: There is no table, or one cannot be read.
    """
    expanded: list[tuple[Any, bool]] = []
    for source in list_sources(sources):
        if is_in_memory_table(source):
            expanded.append((source, False))
        elif not isinstance(source, str | os.PathLike) or not os.fspath(source):
            raise TropeError(f"{source!r:.60} is not a table. Give a path or a DataFrame.")
        elif paths.is_directory(source):
            options = to_table_file(source)
            for path in find_table_files(Path(source), log_skipped=True):
                expanded.append((options.with_path(path), True))
        else:
            expanded.append((to_table_file(source), False))
    if not expanded:
        raise TropeError("There are no tables to read. Give at least one.")
    file_paths = [Path(source) for source, _ in expanded if isinstance(source, TableFile)]
    selected_paths = set(multimm.select_tables(file_paths))
    return [
        read_table(source, expected_columns, from_directory)
        for source, from_directory in expanded
        if not isinstance(source, TableFile) or Path(source) in selected_paths
    ]


def find_table_files(directory: Path, log_skipped: bool = False) -> list[Path]:
    """Return the tables directly in `directory`, or else in its `data` subdirectory, by name.

    Documents, such as a licence or a README, are not tables here.

    Args:
        directory: The directory to list.
        log_skipped: Whether to log the names of its other files, except images.

    Raises:
        TropeError: There are no tables.
    """
    candidates = [directory, directory / "data"]
    if multimm.is_release_directory(directory / "data"):
        candidates.reverse()
    for candidate in candidates:
        files = paths.list_files(candidate)
        tables = [path for path in files if paths.get_suffix(path) in paths.TABLE_SUFFIXES]
        if not tables:
            continue
        skipped = [path.name for path in files if path not in tables and not is_image_name(path)]
        if log_skipped and skipped:
            paths.log_skipped_files(candidate, "tables", paths.format_names(skipped))
        return tables
    raise TropeError(f"{directory} contains no table, such as a CSV file. Check the path.")


def is_dataset_directory(directory: Path) -> bool:
    """Return whether `directory` has a known layout whose tables, not its images, are the input."""
    return any(map(multimm.is_release_directory, (directory, directory / "data")))


def list_input_files(sources: Any) -> Iterator[Path]:
    """Yield the files that `sources` reach, so that no output replaces one.

    A directory gives the tables that `read_tables` reads there, and at any depth its images, or
    all its files if it has no images. Tables in memory and PIL images give nothing.
    """
    for source in list_sources(sources):
        if not isinstance(source, str | os.PathLike) or not paths.is_path_argument(source):
            continue
        if paths.is_standard_input(source):
            yield Path("/dev/stdin")  # It is the file itself after `< ads.csv`.
            continue
        if not paths.is_directory(source):
            yield Path(source)
            continue
        with suppress(TropeError):
            yield from find_table_files(Path(source))
        files = list(paths.walk_files(Path(source)))
        yield from list(filter(is_image_name, files)) or files
