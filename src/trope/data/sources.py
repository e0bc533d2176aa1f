"""Expanding what users give (files, directories, tables, standard input) to a stream of entries."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trope.data import paths
from trope.data.columns import AD_COLUMNS, SENTENCE_COLUMNS, Columns, is_image_object
from trope.data.entries import Entry, convert_rows, expand_pages
from trope.data.frames import is_in_memory_table
from trope.data.images import is_image_name, list_pages
from trope.data.rows import normalize_cell
from trope.data.table_file import TableFile, to_table_file
from trope.data.tables import TableSource, get_table_path, iter_rows, list_sources
from trope.errors import TropeError

__all__ = [
    "AD_COLUMNS",
    "SENTENCE_COLUMNS",
    "Columns",
    "Entry",
    "is_collection",
    "iter_ads",
    "iter_sentences",
    "iter_table_entries",
]


def is_collection(source: object) -> bool:
    """Return whether `source` stands for a list of advertisements, as opposed to a single one.

    That is a table, a directory, standard input, a PDF, or a TIFF with several pages.
    """
    if not isinstance(source, str | os.PathLike):
        return is_in_memory_table(source)
    if _is_table_source(source) or paths.is_directory(source):
        return True
    return paths.get_suffix(source) == ".pdf" or len(list_pages(source)) > 1


def _is_table_source(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return is_in_memory_table(source)
    if isinstance(source, TableFile):
        return True
    return paths.is_standard_input(source) or paths.is_table_name(source)


def iter_table_entries(source: TableSource, columns: Columns) -> Iterator[Entry]:
    """Yield an entry for each row of one table, or each line of one document.

    Raises:
        TropeError: The source cannot be read, or lacks the columns.
    """
    rows = iter_rows(source, columns.expected_columns)
    return convert_rows(get_table_path(source), rows, columns)


def iter_ads(sources: Any, columns: Columns = AD_COLUMNS) -> Iterator[Entry]:
    """Yield the advertisements in `sources`, with an entry for each page of a PDF or TIFF.

    Args:
        sources: One or more of: an image, None, a directory of images, or a `TableSource`.
        columns: The names of the image and text columns in tables.

    Raises:
        TropeError: A table or directory cannot be read. Images are not checked here.
    """
    for source in list_sources(sources):
        yield from expand_pages(_iter_source_ads(source, columns))


def _iter_source_ads(source: Any, columns: Columns) -> Iterable[Entry]:
    is_path = isinstance(source, str | os.PathLike)
    if is_path and not os.fspath(source):
        raise TropeError("A path is empty. Give an image, a directory or a table.")
    if is_path and paths.is_directory(source):
        return map(Entry, paths.iter_files(Path(source), is_image_name, "images"))
    if _is_table_source(source):
        return iter_table_entries(source, columns)
    if is_path or is_image_object(source):
        return [Entry(source)]
    if normalize_cell(source) is None:  # None, or a missing cell of a DataFrame's column.
        return [Entry()]
    raise TropeError(f"A {type(source).__name__} is not an image. Give a path or a PIL image.")


def iter_sentences(sources: Any, columns: Columns = SENTENCE_COLUMNS) -> Iterator[Entry]:
    """Yield the sentences in `sources`.

    Args:
        sources: One or more of: a sentence, a document, a directory of documents, or a
            `TableSource`. A string is a sentence unless `is_path_argument` holds for it.
        columns: The names of the text column in tables.

    Raises:
        TropeError: A source looks like a path and cannot be read.
    """
    for source in list_sources(sources):
        if is_in_memory_table(source):
            yield from iter_table_entries(source, columns)
        elif isinstance(source, str | os.PathLike) and paths.is_path_argument(source):
            for file in _iter_sentence_files(to_table_file(source)):
                yield from iter_table_entries(file, columns)
        else:
            cell = normalize_cell(source)
            yield Entry(text=None if cell is None else str(cell))


def _iter_sentence_files(source: TableFile) -> Iterable[TableFile]:
    if paths.is_directory(source):
        description = f"documents ({', '.join(paths.DOCUMENT_SUFFIXES)})"
        return map(source.with_path, paths.iter_files(Path(source), _is_document_name, description))
    if not paths.is_standard_input(source) and not os.path.lexists(source):
        raise TropeError(
            f"{source} cannot be read: it looks like a path, and there is no such file."
            " Check the path. If it is a sentence, end it with a period."
        )
    if paths.get_suffix(source) and not paths.is_table_name(source):
        suffixes = ", ".join(paths.TABLE_SUFFIXES + paths.DOCUMENT_SUFFIXES)
        raise TropeError(f"{source} is not a table or a document. Save it as one of {suffixes}.")
    return [source]


def _is_document_name(path: Path) -> bool:
    return paths.get_suffix(path) in paths.DOCUMENT_SUFFIXES
