"""`trope.filter_corpus`: drops repeated and unusable sentences or advertisements."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trope.config import Chat
from trope.data import paths, writers
from trope.data.examples import read_entries
from trope.data.frames import is_in_memory_table
from trope.data.images import ImageInput, get_image_name, is_image_name, open_image
from trope.data.rows import Row
from trope.data.sources import Columns, Entry, iter_ads, iter_sentences
from trope.data.table_file import to_table_file
from trope.data.tables import PathInput, TableSources, is_dataset_directory, list_sources
from trope.errors import TropeError, require_range
from trope.parallel import map_parallel
from trope.records import Record
from trope.research.corpus.export import export_entries
from trope.research.corpus.items import CORPUS_COLUMNS
from trope.research.corpus.rejection import Rejections
from trope.research.corpus.sentence_filter import reject_sentences

if TYPE_CHECKING:
    from trope.reading.reader import Reader

DROPPED_COLUMNS = ("dropped_row", "reason", "detail")


@dataclass(frozen=True)
class FilterResult(Record):
    """Whether one sentence or advertisement is kept.

    Attributes:
        image: The image's path or name, if it has one.
        page: The page of a PDF or TIFF.
        text: The sentence, or the advertisement's text. For a kept image without one, the OCR text.
        kept: Whether the row is kept.
        reason: Why it is dropped: "duplicate", "near-duplicate", "too long", "not drawable",
            "too small", "blurry" or "unreadable".
        detail: The evidence, such as the row that it repeats.
    """

    image: str | None
    page: int | None
    text: str | None
    kept: bool
    reason: str | None
    detail: str | None


def filter_corpus(
    inputs: TableSources | ImageInput | Iterable[ImageInput],
    output: PathInput | None = None,
    *,
    similarity: float = 0.9,
    max_words: int = 30,
    drawable: bool = False,
    reader: "str | Chat | Reader | None" = None,
    min_side: int = 350,
    image_column: str | None = None,
    text_column: str | None = None,
    overwrite: bool = False,
) -> list[FilterResult]:
    """Drop repeated and unusable sentences, or advertisements if any row has an image.

    Args:
        inputs: Sentences, images, tables, documents, directories or in-memory tables.
        output: A table for the kept rows. `NAME-dropped` beside it gets the others with their
            reasons, and `NAME-images` the images that have no file.
        similarity: The minimum difflib ratio at which a sentence repeats an earlier one.
        max_words: The maximum length of a sentence.
        drawable: Also ask a chat model whether each sentence can be drawn.
        reader: That chat model. Naming one implies `drawable`.
        min_side: The minimum width and height of an image, in pixels.
        image_column: The column that holds the images.
        text_column: The column that holds the text.
        overwrite: Replace the output tables if they exist. An input is never replaced.

    Returns:
        One record for each input row, in order.

    Raises:
        TropeError: If an argument is out of range, an input cannot be read, an output cannot be
            written, or the chat model fails.
    """
    require_range("similarity", similarity, 0.5, 1)
    require_range("max_words", max_words, 1, 1000)
    require_range("min_side", min_side, 2, 10_000)
    sources = list_sources(inputs)
    if output is not None:
        for path in (Path(output), _get_dropped_path(Path(output))):
            writers.require_writable(path, sources, overwrite, report=False)
    columns = CORPUS_COLUMNS.with_overrides(image_column, text_column)
    entries = [entry for source in sources for entry in _read_source(source, columns)]
    if not entries:
        raise TropeError("`inputs` is empty. Give sentences, images or a table.")
    chat_reader = _get_drawability_reader(drawable, reader)
    if any(entry.image is not None for entry in entries):
        if chat_reader:
            raise TropeError(
                "A chat model classifies only sentences, and the input has images."
                " Drop `drawable` and `reader`."
            )
        from trope.research.corpus.image_filter import reject_images  # imports SciPy

        rejections = reject_images(entries, min_side)
        entries = _fill_missing_text(entries, rejections)
    else:
        texts = [entry.text or "" for entry in entries]
        rejections = reject_sentences(texts, similarity, max_words, chat_reader)
    if output is not None:
        _save_tables(Path(output), export_entries(entries, Path(output)), rejections, overwrite)
    results = []
    for index, entry in enumerate(entries):
        reason, detail = rejections.get(index, (None, None))
        image_name = get_image_name(entry.image)
        is_kept = reason is None
        results.append(FilterResult(image_name, entry.page, entry.text, is_kept, reason, detail))
    return results


def _get_drawability_reader(
    drawable: bool, reader: "str | Chat | Reader | None"
) -> "Reader | None":
    """Return the reader that classifies sentences, or None if neither argument asks for one."""
    config = getattr(reader, "config", reader)
    model = config.model if isinstance(config, Chat) else config
    if not (drawable or model):
        return None
    from trope.reading.api import get_reader  # Importing it takes as long as a small corpus.

    return get_reader(reader)


def _get_dropped_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}-dropped{output.suffix}")


def _read_source(source: Any, columns: Columns) -> Iterable[Entry]:
    """Return the entries of one sentence, image, table or directory."""
    if is_in_memory_table(source):
        return read_entries(source, columns)
    if not isinstance(source, str | os.PathLike):
        return iter_ads([source])  # an image in memory, or a missing cell
    if paths.is_directory(source) and paths.is_path_argument(source):
        return _read_directory(source, columns)
    if paths.is_standard_input(source) or paths.is_table_name(source):
        return read_entries(source, columns)
    if is_image_name(Path(source)):
        return iter_ads([source])
    return iter_sentences([source], columns)  # a sentence, or an error for any other path


def _read_directory(source: PathInput, columns: Columns) -> Iterable[Entry]:
    """Return a directory's images, or the rows of its tables and documents if it has no image."""
    directory = Path(source)
    if is_dataset_directory(directory):
        return read_entries(source, columns)
    if any(map(is_image_name, paths.walk_files(directory))):
        return iter_ads([directory])
    table_paths = paths.iter_files(directory, paths.is_table_name, "images, tables or documents")
    return read_entries(list(map(to_table_file(source).with_path, table_paths)), columns)


def _fill_missing_text(entries: Sequence[Entry], rejections: Rejections) -> list[Entry]:
    """Return the entries, with OCR text for each kept image that has no text."""
    from trope.models.ocr import get_ocr_engine

    def fill_entry(index: int) -> Entry:
        entry = entries[index]
        if entry.image is None or entry.text is not None or index in rejections:
            return entry
        return replace(entry, text=ocr_engine.read_text(open_image(entry.image, entry.page)))

    ocr_engine = get_ocr_engine()
    return map_parallel(fill_entry, range(len(entries)), "Running OCR")


def _save_tables(output: Path, rows: list[Row], rejections: Rejections, overwrite: bool) -> None:
    dropped_rows = []
    for index, rejection in sorted(rejections.items()):
        dropped_row = dict(zip(DROPPED_COLUMNS, (index + 1, *rejection), strict=True))
        for title, cell in rows[index].items():
            dropped_row[f"input_{title}" if title in DROPPED_COLUMNS else title] = cell
        dropped_rows.append(dropped_row)
    kept_rows = [row for index, row in enumerate(rows) if index not in rejections]
    writers.save_table(output, kept_rows, overwrite, columns=rows[0])
    writers.save_table(_get_dropped_path(output), dropped_rows, overwrite, columns=DROPPED_COLUMNS)
