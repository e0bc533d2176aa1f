"""One input to a model, and how a table's rows become such inputs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from trope.data.columns import ColumnResolver, Columns, ColumnTitles, is_image_object
from trope.data.images import SUFFIXES, ImageInput, list_pages
from trope.data.paths import get_suffix, is_file, resolve_cell_path
from trope.data.rows import (
    LINE_COLUMN,
    NULL_MARKERS,
    Row,
    cell_to_text,
    is_missing_value,
    normalize_column_name,
)
from trope.errors import TropeError

CHUNK_ROW_COUNT = 128
RESULT_MARKER_COLUMN = "metaphor_probability"
"""Identifies the results of `detect`, whose image paths are relative to the working directory."""


@dataclass(frozen=True)
class Entry:
    """An advertisement or a sentence.

    Attributes:
        image: A path or an image in memory, if there is one.
        text: None if the text is to be read from the image by OCR.
        page: The page of a PDF or TIFF, from 1.
        seed: The random seed, for a sentence that is illustrated.
        cells: The table's other columns, by title.
    """

    image: ImageInput | None = None
    text: str | None = None
    page: int | None = None
    seed: int | None = None
    cells: Row = field(default_factory=dict)


def convert_rows(path: Path, rows: Iterable[tuple[int, Row]], columns: Columns) -> Iterator[Entry]:
    """Yield one entry for each row of a table, as a stream.

    Args:
        path: The table. Image paths are relative to its directory.
        rows: Its rows, with their line numbers.
        columns: The names of the image and text columns.

    Raises:
        TropeError: The table lacks those columns, or has an invalid page number.
    """
    resolver = ColumnResolver(path, columns)
    converter = _RowConverter(path)
    remaining_rows = iter(rows)
    while chunk := list(islice(remaining_rows, CHUNK_ROW_COUNT)):
        if all(len(row) == 1 and LINE_COLUMN in row for _, row in chunk):
            for _, row in chunk:
                yield converter.convert_line(cell_to_text(row[LINE_COLUMN]), bool(columns.image))
            continue
        resolver.inspect_rows([row for _, row in chunk])
        for line_number, row in chunk:
            yield converter.convert_row(row, resolver.get_titles(row), line_number)


def expand_pages(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Replace each entry of a PDF or multi-page TIFF that has no `page` by one for each page."""
    for entry in entries:
        pages = list_pages(entry.image) if entry.page is None else [None]
        if pages[0] is None:
            yield entry
        else:
            yield from (replace(entry, page=page) for page in pages)


class _RowConverter:
    """Converts the rows of one table, and caches what consecutive rows share."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._directory = path.parent
        self._titles: ColumnTitles | None = None
        self._consumed_titles: list[str] = []

    def convert_line(self, line: str, may_be_image: bool) -> Entry:
        if may_be_image and get_suffix(line) in SUFFIXES:
            return Entry(resolve_cell_path(self._directory, line))
        return Entry(text=line)

    def convert_row(self, row: Row, titles: ColumnTitles, line_number: int) -> Entry:
        if titles is not self._titles:
            self._titles = titles
            self._consumed_titles = _get_consumed_titles(titles)
        cells = dict(row)
        for title in self._consumed_titles:
            cells.pop(title, None)
        image = self._get_image(row, titles.image) if titles.image else None
        page = None
        if titles.page and (is_missing_value(row[titles.page]) or _has_pages(image)):
            page = self._parse_page(cells.pop(titles.page), line_number)
        text = cell_to_text(row[titles.text]) if titles.text else ""
        is_text_missing = not text or text in NULL_MARKERS
        return Entry(image, None if is_text_missing else text, page, cells=cells)

    def _get_image(self, row: Row, title: str) -> ImageInput | None:
        cell = row.get(title)
        if is_image_object(cell):
            return cell
        if is_missing_value(cell):
            return None
        name = cell_to_text(cell)
        path = resolve_cell_path(self._directory, name)
        if RESULT_MARKER_COLUMN in row and not is_file(path) and is_file(name):
            return Path(name)
        return path

    def _parse_page(self, cell: object, line_number: int) -> int | None:
        if is_missing_value(cell):
            return None
        match = re.fullmatch(r"0*([1-9]\d{0,8})([.,]0+)?", cell_to_text(cell))
        if not match:
            raise TropeError(
                f"{self._path}, line {line_number}: {cell!r:.40} is not a page."
                " Give one page number, from 1, or leave it empty."
            )
        return int(match[1])


def _get_consumed_titles(titles: ColumnTitles) -> list[str]:
    """Results have their own `image` and `text`. An input column with another name is kept."""
    input_titles = filter(None, (titles.image, titles.text))
    return [title for title in input_titles if normalize_column_name(title) in ("image", "text")]


def _has_pages(image: ImageInput | None) -> bool:
    """Beside any other image, a `page` column is the user's own data, such as a magazine's page."""
    is_pdf_path = isinstance(image, Path) and get_suffix(image) == ".pdf"
    return is_pdf_path or list_pages(image)[0] is not None
