"""Writing outputs atomically without replacing existing data, and identifying file contents."""

import errno
import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trope.errors import TropeError

MAX_NAME_BYTES = 255
"""The longest file name that ext4, APFS and NTFS all accept."""
MAX_STEM_CHARACTERS = 50
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def require_output_available(path: Path, overwrite: bool = False) -> None:
    """Check, before any slow work, that a file or directory can be created at `path`.

    Args:
        path: the output. An empty directory without a suffix counts as available.
        overwrite: whether an existing file may be replaced. A directory never is.

    Raises:
        TropeError: `path` exists, its name is too long, or its directory is not writable.
    """
    try:
        if path.is_dir() and not any(path.iterdir()) and not path.suffix:
            return
        if path.exists() and not (overwrite and path.is_file()):
            alternative = " or pass `overwrite=True`" if path.is_file() else ""
            raise TropeError(f"{path} already exists. Choose another name{alternative}.")
        ancestor = next(parent for parent in path.absolute().parents if parent.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
            raise TropeError(f"{ancestor} is not a writable directory. Choose another path.")
        # Below a missing directory, the system does not look at the length of a name.
        for name in path.absolute().relative_to(ancestor).parts:
            (ancestor / name).exists()
    except OSError as error:
        raise create_write_error(path, error) from None


def require_distinct_from_inputs(output: Path, inputs: Iterable[object]) -> None:
    """Check that `output` is none of the input files, under any name or link.

    Args:
        output: the file to be written.
        inputs: the files that are read. Items that are not paths are skipped. The caller expands
            a directory to the files that it reads there. Consumed only if `output` exists.

    Raises:
        TropeError: `output` is one of `inputs`.
    """
    try:
        output_status = output.stat()
    except (OSError, ValueError):
        return
    for source in inputs:
        with suppress(OSError, ValueError):  # a sentence, or a file that is missing
            is_path = isinstance(source, str | os.PathLike)
            if is_path and os.path.samestat(output_status, Path(source).stat()):  # type: ignore[arg-type]
                raise TropeError(
                    f"{output} is an input, and is never overwritten. Choose another name."
                )


@contextmanager
def atomic_write(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename the file or directory written there to `path`.

    If the block raises, `path` is left as it was.

    Args:
        path: the output. Missing parent directories are created.
        overwrite: whether an existing file may be replaced. It keeps its permissions.

    Raises:
        TropeError: `path` exists, or writing fails.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise create_write_error(path, error) from None
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".trope-") as directory:
            temporary_path = Path(directory, path.name)
            yield temporary_path
            require_output_available(path, overwrite)
            replace_keeping_permissions(temporary_path, path)
    except OSError as error:
        raise create_write_error(path, error) from None


def replace_keeping_permissions(source: Path, target: Path) -> None:
    """Rename `source` to `target`, with the mode and group of the file that it replaces.

    Args:
        source: a file or directory on the file system of `target`.
        target: a missing path, a file, or an empty directory.
    """
    with suppress(FileNotFoundError):
        target_status = target.stat()
        if stat.S_ISDIR(target_status.st_mode) == source.is_dir():
            _copy_permissions(target_status, source)
    if target.is_dir():
        target.rmdir()
    source.replace(target)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(status.st_mode)
    if path.stat().st_gid != status.st_gid:
        try:
            os.chown(path, -1, status.st_gid)
        except OSError:  # not a member of that group: its rights must not go to another one
            mode &= ~stat.S_IRWXG
    with suppress(OSError):  # FAT and some network drives have no modes
        path.chmod(mode)


def create_write_error(path: Path, error: OSError) -> TropeError:
    """Return an error that states why `path` cannot be written, and the fix for that cause."""
    cause, fix = error.strerror or str(error), "Check the path and the drive."
    if error.errno in DISK_FULL_ERRNOS:
        fix = "Free some disk space."
    elif error.errno == errno.ENAMETOOLONG:
        cause, fix = "the name is too long", "Choose a shorter one."
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        fix = "Choose a writable directory, and close any program that has the file open."
    elif error.errno == errno.ENOENT and not path.parent.exists():
        cause, fix = f"the directory {path.parent} was deleted or moved", "Run the command again."
    return TropeError(f"{path} cannot be written ({cause}). {fix}")


def hash_file(path: Path) -> bytes:
    """Return the SHA-256 digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def get_file_state(*paths: Path) -> str:
    """Return the names, sizes and modification times of the files among `paths`, as a string."""
    states = []
    for path in paths:
        if path.is_file():
            status = path.stat()
            states.append((path.name, status.st_size, status.st_mtime_ns))
    return repr(states)


def compute_fingerprint(*values: object) -> str:
    """Return the hexadecimal SHA-256 digest of the `repr` of `values`."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def sanitize_file_stem(text: str) -> str:
    """Convert any text to a short, lower-case file stem that is valid on every system."""
    stem = re.sub(r"[\W_]+", "-", text.lower())[:MAX_STEM_CHARACTERS].strip("-")
    if not stem or WINDOWS_DEVICE_NAME.fullmatch(stem):
        return f"{stem}-picture"
    return stem
