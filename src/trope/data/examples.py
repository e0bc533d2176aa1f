"""Loading tables of advertisements whole, for training, evaluation and corpus analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

from PIL import Image

from trope.data import labels
from trope.data.columns import AD_COLUMNS, Columns
from trope.data.datasets import multimm
from trope.data.entries import Entry, convert_rows, expand_pages
from trope.data.image_digests import hash_readable_image
from trope.data.images import ImageInput, get_image_name, open_image
from trope.data.paths import format_names
from trope.data.rows import LINE_COLUMN, Row, cell_to_text, normalize_column_name
from trope.data.tables import Table, TableSources, read_tables
from trope.data.text import normalize_text, validate_text
from trope.errors import TropeError

MAX_UNREADABLE_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True)
class Example:
    """A labelled advertisement.

    Attributes:
        image: A path or an image in memory, if there is one. `load_image` decodes either.
        image_digest: Identifies the content of the image and page. Empty without an image.
        text: None if the text is to be read from the image by OCR.
        metaphor: 1 or 0.
        sentiment: An index into `labels.SENTIMENTS`, or `labels.UNKNOWN`.
        split: One of `labels.SPLITS`, if the table gives it.
        culture: "en" or "zh", if the table gives it.
        cells: The text of the whole row, by `normalize_column_name`.
        page: The page of a PDF or TIFF, from 1.
    """

    image: ImageInput | None
    image_digest: bytes
    text: str | None
    metaphor: int
    sentiment: int
    split: str | None
    culture: str | None
    cells: Mapping[str, str]
    page: int | None = None

    @property
    def identity_keys(self) -> list[bytes]:
        """Two examples that share one of these keys must be on the same side of a split."""
        return get_identity_keys(self.image_digest, self.text)

    def load_image(self) -> Image.Image | None:
        """Decode the image as RGB, or return None if there is none."""
        return None if self.image is None else open_image(self.image, self.page)


@dataclass(frozen=True)
class AdTable:
    """A table whose images are all readable. The lists are parallel to `table.rows`.

    Attributes:
        table: The rows, with standard names for MultiMM's labels, and with a `culture` column if
            the file's name gives one.
        original_rows: The same rows as they are in the file.
        entries: The image, page, text and other cells of each row.
        image_digests: See `Example.image_digest`.
    """

    table: Table
    original_rows: list[Row]
    entries: list[Entry]
    image_digests: list[bytes]

    @cached_property
    def identity_keys(self) -> list[list[bytes]]:
        """`Example.identity_keys` for each row."""
        pairs = zip(self.image_digests, self.entries, strict=True)
        return [get_identity_keys(digest, entry.text) for digest, entry in pairs]


def get_identity_keys(image_digest: bytes, text: str | None) -> list[bytes]:
    """Return the image's digest and the normalized text, omitting either if it is empty."""
    keys = [image_digest, normalize_text(text or "").encode()]
    return list(filter(None, keys))


def load_ad_tables(
    sources: TableSources, columns: Columns = AD_COLUMNS
) -> tuple[list[AdTable], list[str]]:
    """Read tables of advertisements or sentences, with or without labels.

    Args:
        sources: See `read_tables`.
        columns: The names of the image and text columns.

    Returns:
        The tables without the rows whose image is missing or unreadable, and notes for the user
        that count and name those images.

    Raises:
        TropeError: A table cannot be read, or most of its images cannot.
    """
    notes: list[str] = []
    tables = read_tables(sources, columns.expected_columns)
    ad_tables = [_load_ad_table(table, columns, notes) for table in tables]
    return ad_tables, list(dict.fromkeys(notes))


def read_examples(sources: TableSources) -> tuple[list[Example], list[str]]:
    """Read labelled advertisements.

    Args:
        sources: Tables, or a directory of them such as MultiMM's release.

    Returns:
        The examples of all tables in order, and notes for the user on how they were read.

    Raises:
        TropeError: As in `load_ad_tables`, or a label or text is invalid.
    """
    ad_tables, notes = load_ad_tables(sources)
    examples = []
    for ad_table in ad_tables:
        examples.extend(_create_examples(ad_table, notes))
    return examples, list(dict.fromkeys(notes))


def read_entries(sources: TableSources, columns: Columns) -> list[Entry]:
    """Like `load_ad_tables`, but with an entry for each page, and without checking the images."""
    entries: list[Entry] = []
    for table in read_tables(sources, columns.expected_columns):
        entries.extend(expand_pages(_convert_table(_standardize_columns(table), columns)))
    return entries


def _convert_table(table: Table, columns: Columns) -> list[Entry]:
    return list(convert_rows(table.path, zip(table.lines, table.rows, strict=True), columns))


def _load_ad_table(original: Table, columns: Columns, notes: list[str]) -> AdTable:
    table = _standardize_columns(original)
    entries = _convert_table(table, columns)
    has_images = any(entry.image is not None for entry in entries)
    if not has_images and multimm.is_release_header(table.rows[0]):
        notes.append("There is no imgs_EN or imgs_CN directory, so only the text is used.")
    digests = _hash_images(table, entries, notes)
    is_kept = [digest is not None for digest in digests]
    kept_table = replace(
        table,
        rows=tuple(compress(table.rows, is_kept)),
        lines=tuple(compress(table.lines, is_kept)),
    )
    return AdTable(
        table=kept_table,
        original_rows=list(compress(original.rows, is_kept)),
        entries=list(compress(entries, is_kept)),
        image_digests=[digest for digest in digests if digest is not None],
    )


def _standardize_columns(table: Table) -> Table:
    """Make tables joinable: a row's labels and culture must not depend on the file it was in."""
    titles = {title for header in table.distinct_headers for title in header}
    new_titles = multimm.get_standard_column_names(titles)
    culture = labels.infer_culture_from_file_name(table.path)
    has_culture = "culture" in map(normalize_column_name, titles)
    is_document = titles == {LINE_COLUMN}
    added_cells = {"culture": culture} if culture and not (has_culture or is_document) else {}
    if not new_titles and not added_cells:
        return table
    rows = []
    for row in table.rows:
        renamed_row = {new_titles.get(title, title): cell for title, cell in row.items()}
        rows.append(renamed_row | added_cells)
    return replace(table, rows=tuple(rows))


def _hash_images(table: Table, entries: Sequence[Entry], notes: list[str]) -> list[bytes | None]:
    """Return each row's digest: empty without an image, and None if that is unreadable."""
    digests: list[bytes | None] = []
    unreadable_names = []
    first_error = None
    for line_number, entry in zip(table.lines, entries, strict=True):
        if entry.image is None:
            digests.append(b"")
            continue
        try:
            digests.append(hash_readable_image(entry.image, entry.page))
        except TropeError as error:
            digests.append(None)
            unreadable_names.append(get_image_name(entry.image) or f"line {line_number}")
            first_error = first_error or error
    if not unreadable_names:
        return digests
    image_count = len(digests) - digests.count(b"")
    summary = (
        f"{len(unreadable_names):,} of the {image_count:,} images in {table.path} are missing or"
        f" unreadable: {format_names(unreadable_names)}."
    )
    if len(unreadable_names) > MAX_UNREADABLE_FRACTION * image_count:
        raise TropeError(f"{summary} {first_error} Paths are relative to the table's directory.")
    notes.append(f"{summary} Their rows are left out.")
    return digests


def _create_examples(ad_table: AdTable, notes: list[str]) -> list[Example]:
    table = ad_table.table
    metaphors = labels.parse_metaphor_labels(table)
    sentiments, is_derived = labels.parse_sentiment_labels(table)
    if is_derived:
        notes.append("Sentiment is derived from the emotion column, with surprise left out.")
    splits = labels.parse_split_labels(table)
    cultures = labels.parse_culture_labels(table)
    column_names: dict[str, str] = {}
    for row in (*ad_table.original_rows, *table.rows):
        for title in row.keys() - column_names.keys():
            column_names[title] = normalize_column_name(title)
    examples = []
    for index, entry in enumerate(ad_table.entries):
        try:
            validate_text(entry.text or "")
        except TropeError as error:
            raise TropeError(f"{table.path}, line {table.lines[index]}: {error}") from None
        row = ad_table.original_rows[index] | table.rows[index]
        example = Example(
            image=entry.image,
            image_digest=ad_table.image_digests[index],
            page=entry.page,
            text=entry.text,
            metaphor=metaphors[index],
            sentiment=sentiments[index],
            split=splits[index],
            culture=cultures[index],
            cells={column_names[title]: cell_to_text(cell) for title, cell in row.items()},
        )
        examples.append(example)
    return examples
