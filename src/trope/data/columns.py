"""Choosing the columns of a table that hold the image, the text and the page."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from trope.data import labels
from trope.data.datasets import multimm
from trope.data.images import SUFFIXES, EncodedImage
from trope.data.paths import format_names, get_suffix, is_file, resolve_cell_path
from trope.data.rows import (
    Row,
    cell_to_text,
    create_missing_column_error,
    is_missing_value,
    normalize_column_name,
)
from trope.data.tables import find_column
from trope.data.text import HAN

IMAGE_COLUMN_ALIASES = (
    *("filename", "filepath", "imagename", "imagepath", "imagefile", "img"),
    *("picture", "photo", "file", "path"),
)
"""They identify a header. Whether such a column is used depends on its cells."""
PROSE = re.compile(rf"\w+\W*\s\w+\W*\s\w+|[{HAN}]{{4}}")

logger = logging.getLogger("trope")


@dataclass(frozen=True)
class Columns:
    """The normalized names under which each input is searched, in order of preference.

    Attributes:
        image: Empty if images are not read.
        text: The names of the text column.
        required: The names that the user chose, which the table must have.
    """

    image: tuple[str, ...] = ("image",)
    text: tuple[str, ...] = ("text",)
    required: tuple[str, ...] = ()

    def with_overrides(self, image: str | None, text: str | None) -> "Columns":
        """Return a copy that requires the given titles. None keeps the default."""
        image_names = (normalize_column_name(image),) if image else ()
        text_names = (normalize_column_name(text),) if text else ()
        return replace(
            self,
            image=image_names or self.image,
            text=text_names or self.text,
            required=image_names + text_names,
        )

    @property
    def expected_columns(self) -> tuple[str, ...]:
        """The names by which the header row is recognized."""
        if self.required or not self.image:
            return self.required or self.text
        return (*self.image, *self.text, multimm.IMAGE_ID_COLUMN, *IMAGE_COLUMN_ALIASES)


AD_COLUMNS = Columns()
SENTENCE_COLUMNS = Columns(image=(), text=("text", "sentence", "metaphor"))


@dataclass(frozen=True)
class ColumnTitles:
    """The titles of the input columns in one row. None means that the row has no such column."""

    image: str | None
    text: str | None
    page: str | None


class ColumnResolver:
    """Resolves `Columns` against one table, whose rows it sees in consecutive chunks.

    If the table has no image column by name, the first column whose cells are images, or paths of
    images that exist, is used. Image columns that are not used are logged.
    """

    def __init__(self, path: Path, columns: Columns) -> None:
        self._path = path
        self._columns = columns
        self._inferred_image_title: str | None = None
        self._inspected_titles: set[str] = set()
        self._label_titles: set[str] = set()
        self._titles_by_header: dict[tuple[str, ...], ColumnTitles] = {}
        self._has_input_column = False

    def inspect_rows(self, rows: Sequence[Row]) -> None:
        """Classify each column that has its first values in `rows`. Call it before `get_titles`.

        Raises:
            TropeError: These are the first rows, and they lack a required column or any input.
        """
        all_titles = dict.fromkeys(title for row in rows for title in row)
        cells_by_title = {}
        for title in all_titles:
            if title not in self._inspected_titles:
                cells = [row[title] for row in rows if not is_missing_value(row.get(title))]
                if cells:
                    cells_by_title[title] = cells
        self._inspected_titles.update(cells_by_title)
        self._label_titles.update(
            title for title, cells in cells_by_title.items() if self._is_label_column(title, cells)
        )
        names = set(map(normalize_column_name, all_titles))
        if self._columns.image and cells_by_title:
            self._infer_image_column(cells_by_title, names)
        if not self._has_input_column:
            self._require_input_column(tuple(all_titles), names)
            self._log_unread_text(cells_by_title, names)
            self._has_input_column = True

    def get_titles(self, row: Row) -> ColumnTitles:
        """Return the titles of the input columns in `row`."""
        header = tuple(row)
        titles = self._titles_by_header.get(header)
        if titles is None:
            titles = self._find_titles(header)
            self._titles_by_header = {header: titles}  # Only the last, so that memory is constant.
        return titles

    def _find_titles(self, header: tuple[str, ...]) -> ColumnTitles:
        image = find_column(self._path, header, self._columns.image) or self._inferred_image_title
        text = find_column(self._path, header, self._columns.text)
        is_optional_metaphor = self._is_optional_metaphor_column(text)
        if is_optional_metaphor and (image or text in self._label_titles):
            text = None
        page = find_column(self._path, header, ("page",)) if image else None
        return ColumnTitles(image, text, page)

    def _is_optional_metaphor_column(self, title: str | None) -> bool:
        """A `metaphor` column holds sentences in some tables, and labels in others."""
        name = normalize_column_name(title)
        return name == "metaphor" and name not in self._columns.required

    def _is_label_column(self, title: str, cells: Sequence[object]) -> bool:
        if not self._is_optional_metaphor_column(title):
            return False
        return all(labels.normalize_label(cell_to_text(cell)) in labels.METAPHOR for cell in cells)

    def _infer_image_column(self, cells_by_title: dict[str, list[object]], names: set[str]) -> None:
        has_named_column = not names.isdisjoint(self._columns.image)
        used_names = {*self._columns.image, *self._columns.text}
        if has_named_column:
            used_names.add(multimm.IMAGE_ID_COLUMN)
        for title, cells in cells_by_title.items():
            if normalize_column_name(title) in used_names or not _is_image_column(cells):
                continue
            if has_named_column or self._inferred_image_title:
                reason = "another column has the images. Set `image_column` to read it instead"
            elif any(map(self._is_available_image, cells)):
                self._inferred_image_title = title
                self._titles_by_header.clear()
                continue
            else:
                reason = f"its files, such as {cells[0]!r:.80}, are not in {self._path.parent}"
            logger.warning("%s: the column %r is not read, since %s.", self._path, title, reason)

    def _is_available_image(self, cell: object) -> bool:
        if is_image_object(cell):
            return True
        return is_file(resolve_cell_path(self._path.parent, cell_to_text(cell)))

    def _require_input_column(self, header: tuple[str, ...], names: set[str]) -> None:
        for name in self._columns.required:
            if name not in names:
                raise create_missing_column_error(self._path, [name], header)
        has_image = self._inferred_image_title or not names.isdisjoint(self._columns.image)
        text_names = names - set(map(normalize_column_name, self._label_titles))
        if not has_image and text_names.isdisjoint(self._columns.text):
            raise create_missing_column_error(self._path, self._columns.expected_columns, header)

    def _log_unread_text(self, cells_by_title: dict[str, list[object]], names: set[str]) -> None:
        """Name the columns that may be the text, if OCR is about to replace them."""
        if not names.isdisjoint(self._columns.text):
            return
        titles = [repr(title) for title, cells in cells_by_title.items() if _is_prose_column(cells)]
        if titles:
            logger.warning(
                "%s has no 'text' column, so the text is read from the images and not from %s."
                " Rename that column, or set `text_column`.",
                self._path,
                format_names(titles),
            )


def is_image_object(cell: object) -> bool:
    """Return whether a cell contains an image, as opposed to its path."""
    return isinstance(cell, Image.Image | EncodedImage)


def _is_image_column(cells: Sequence[object]) -> bool:
    """Return whether most cells are images, or paths or URLs with an image's extension."""
    image_count = 0
    for cell in cells:
        if is_image_object(cell):
            return True
        image_count += get_suffix(cell_to_text(cell).partition("?")[0]) in SUFFIXES
    return 2 * image_count > len(cells)


def _is_prose_column(cells: Sequence[object]) -> bool:
    prose_count = sum(1 for cell in cells if isinstance(cell, str) and PROSE.search(cell))
    return 2 * prose_count > len(cells) and not _is_image_column(cells)
