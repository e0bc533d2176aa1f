"""Converts entries to the rows of an output table."""

import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from trope.data.columns import is_image_object
from trope.data.images import FORMATS, PDF_SIGNATURE, EncodedImage, ImageInput, open_image
from trope.data.rows import Row
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.files import atomic_write

FILE_STEM_LENGTH = 20


def export_entries(entries: Sequence[Entry], table_path: Path) -> list[Row]:
    """Return one row for each entry, with image paths relative to `table_path`.

    Images that are only in memory are saved in the directory `NAME-images` beside the table.
    """
    has_images = any(entry.image is not None for entry in entries)
    has_pages = any(entry.page for entry in entries)
    table_path = table_path.absolute().parent.resolve() / table_path.name
    rows = []
    for entry in entries:
        row: Row = {}
        if has_images:
            row["image"] = _export_image(entry.image, table_path)
        if has_pages:
            row["page"] = entry.page
        row["text"] = entry.text
        for title, cell in entry.cells.items():
            row[title] = _export_image(cell, table_path) if is_image_object(cell) else cell
        rows.append(row)
    return rows


def _export_image(image: ImageInput | None, table_path: Path) -> str | None:
    """Return the cell that refers to `image`, after saving the image if it has no file."""
    if image is None:
        return None
    if isinstance(image, Image.Image | EncodedImage):
        path = _save_image(image, table_path.with_name(f"{table_path.stem}-images"))
    else:
        path = Path(image).parent.resolve() / Path(image).name
    if path is None:
        return None
    return Path(os.path.relpath(path, table_path.parent)).as_posix()


def _save_image(image: Image.Image | EncodedImage, directory: Path) -> Path | None:
    """Save an image under the hash of its content, so that no other file is ever replaced.

    Returns:
        The file, or None for a PIL image whose pixels cannot be read.
    """
    if isinstance(image, EncodedImage):
        content = image.data
    else:
        buffer = io.BytesIO()
        try:
            open_image(image).save(buffer, "PNG")
        except TropeError:
            return None
        content = buffer.getvalue()
    stem = hashlib.sha256(content).hexdigest()[:FILE_STEM_LENGTH]
    path = directory / f"{stem}{_detect_suffix(content)}"
    if not path.exists():
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(content)
    return path


def _detect_suffix(content: bytes) -> str:
    if content.startswith(PDF_SIGNATURE):
        return ".pdf"
    # Decoders raise almost anything on a damaged file.
    with suppress(Exception), Image.open(io.BytesIO(content), formats=FORMATS) as image:
        return f".{str(image.format).lower()}"
    return ""
