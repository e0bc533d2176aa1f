"""Opening a table or document so that it can be read more than once."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trope.data import encodings
from trope.data.paths import PathInput, is_standard_input
from trope.data.table_file import to_table_file
from trope.errors import TropeError

MAX_FILE_BYTES = 20_000_000_000
MAX_UNCOMPRESSED_BYTES = 2_000_000_000
STANDARD_INPUT_PATH = Path("standard input")


@dataclass(frozen=True)
class InputFile:
    """A regular file with the content of a source.

    Attributes:
        path: Where the content is. For a pipe, this is a temporary copy.
        name: What messages call the source.
        requested_encoding: The user's choice, if any.
        sheet_name: The user's choice, if any.
    """

    path: Path
    name: Path
    requested_encoding: str | None
    sheet_name: str | None

    @cached_property
    def encoding(self) -> str:
        """The codec of a text file."""
        return self.requested_encoding or encodings.detect_encoding(self.path, self.name)

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines of a text file from its start, with their line endings."""
        return encodings.iter_lines(self.path, self.encoding, self.name)

    def require_safe_archive_size(self, archive: zipfile.ZipFile) -> None:
        """Raise `TropeError` if `archive`, which is this file, would exhaust memory."""
        if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
            raise TropeError(
                f"{self.name} unpacks to over {MAX_UNCOMPRESSED_BYTES:,} bytes. Split it."
            )


def get_source_path(source: PathInput) -> Path:
    """Return the path that names `source` in messages, and from whose parent its images resolve."""
    return STANDARD_INPUT_PATH if is_standard_input(source) else Path(source)


@contextmanager
def open_input_file(source: PathInput) -> Iterator[InputFile]:
    """Provide the content of a path, a `TableFile`, a pipe or "-" as a regular file.

    Raises:
        TropeError: The file is too large, or an `OSError` occurs while the context is active.
    """
    options = to_table_file(source)
    name = get_source_path(source)
    try:
        with _copy_if_pipe(source) as path:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise TropeError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes. Split it.")
            yield InputFile(path, name, options.encoding, options.sheet_name)
    except OSError as error:
        raise TropeError(
            f"{name} cannot be read ({error.strerror or error}). Check the path."
        ) from None


@contextmanager
def _copy_if_pipe(source: PathInput) -> Iterator[Path]:
    path = Path(source)
    if not is_standard_input(source) and not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, path.name)
        with copy_path.open("wb") as copy:
            if is_standard_input(source):
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
        yield copy_path
