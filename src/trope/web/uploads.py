"""Uploaded files, whose paths on the server no caller chooses or learns."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import HTTPException, UploadFile

from trope.data import pdf
from trope.data.images import list_pages
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.web.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_COUNT

UploadNames = Mapping[Path, str]
"""The caller's name for each file, by its path on the server."""


@contextmanager
def save_uploads(uploads: Sequence[UploadFile]) -> Iterator[UploadNames]:
    """Copy an API request's files to a temporary directory for the duration of a block.

    A `TropeError` from the block has its paths redacted.

    Raises:
        HTTPException: a file is larger than `MAX_UPLOAD_BYTES`.
        TropeError: there are too many files, or one has several pages.
    """
    _validate_image_count(len(uploads))
    with tempfile.TemporaryDirectory(prefix="trope-") as directory:
        upload_names = {}
        for index, upload in enumerate(uploads):
            name = validate_upload(upload)
            # The suffix is never the caller's, so that no upload is read as a table.
            path = Path(directory, f"{index}.pdf" if pdf.is_pdf(name) else f"{index}.png")
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            page_count = len(list_pages(path))
            if page_count > 1:
                raise TropeError(f"{name} has {page_count} pages. Send one at a time.")
            upload_names[path] = name
        with redact_error_paths(upload_names):
            yield upload_names


def validate_upload(upload: UploadFile) -> str:
    """Return the caller's name for a file, without its directory.

    Raises:
        HTTPException: the file is larger than `MAX_UPLOAD_BYTES`.
    """
    name = PureWindowsPath(upload.filename or "").name or "upload"
    if (upload.size or 0) > MAX_UPLOAD_BYTES:
        raise HTTPException(
            413, f"{name} is larger than {MAX_UPLOAD_BYTES:,} bytes. Scale it down."
        )
    return name


def create_entries(paths: Iterable[str | Path]) -> list[Entry]:
    """Return an entry for each page of each file.

    No file is read as a table, because its cells could name the server's own files.

    Raises:
        TropeError: there are more than `MAX_UPLOAD_COUNT` entries.
    """
    entries = [Entry(path, page=page) for path in paths for page in list_pages(path)]
    _validate_image_count(len(entries))
    return entries


@contextmanager
def redact_error_paths(upload_names: UploadNames) -> Iterator[None]:
    """Replace the server's paths with the caller's names in a `TropeError` from the block."""
    try:
        yield
    except TropeError as error:
        error.args = (_redact_paths(str(error), upload_names),)
        raise


def redact_record_paths(record: Any, upload_names: UploadNames) -> Any:
    """Return a record with the caller's names in its `image` and `error` fields."""
    redacted_fields = {}
    for field_name in ("image", "error"):
        if value := getattr(record, field_name, None):
            redacted_fields[field_name] = _redact_paths(value, upload_names)
    return replace(record, **redacted_fields)


def _redact_paths(text: str, upload_names: UploadNames) -> str:
    for path, name in upload_names.items():
        text = text.replace(str(path), name)
    return text


def _validate_image_count(count: int) -> None:
    if count > MAX_UPLOAD_COUNT:
        raise TropeError(
            f"There are {count:,} images, and the limit is {MAX_UPLOAD_COUNT}. Send fewer."
        )
