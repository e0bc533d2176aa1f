"""The on-disk cache: slow results keyed by their input's content, and files made from models."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from trope import progress
from trope.errors import TropeError
from trope.files import atomic_write

FILE_NAME = "results-3.sqlite"
"""The number changes whenever the same content would give another result."""
ARTIFACT_DIRECTORY_NAME = "trope-artifacts"
BATCH_SIZE = 64


def get_cache_directory() -> Path:
    """Return `TROPE_CACHE`, or the user's cache directory."""
    return Path(os.environ.get("TROPE_CACHE") or platformdirs.user_cache_dir("trope"))


def list_cache_files() -> list[Path]:
    """Return only trope's own files, since `TROPE_CACHE` may name a shared directory."""
    directory = get_cache_directory()
    artifacts = filter(Path.is_file, (directory / ARTIFACT_DIRECTORY_NAME).rglob("*"))
    return sorted([*directory.glob("results-[0-9].sqlite*"), *artifacts])


@contextmanager
def open_artifact(name: str, create: Callable[[Path], object]) -> Iterator[Path]:
    """Yield the directory of files that are derived from a model, and create them only once.

    Concurrent processes wait for the first. If the cache is read-only, the files are temporary.

    Args:
        name: the directory's name. It must change whenever the files would.
        create: writes the files in the empty directory that it is given.

    Raises:
        TropeError: the files cannot be written.
    """
    directory = get_cache_directory() / ARTIFACT_DIRECTORY_NAME / name
    with ExitStack() as stack:
        if not any(directory.glob("*")):
            try:
                get_cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(directory.with_name(f"{name}.lock")))
            except OSError:
                temporary_directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                directory = Path(stack.enter_context(temporary_directory), name)
        if not any(directory.glob("*")):  # another process may have held the lock
            with atomic_write(directory) as temporary_path:
                temporary_path.mkdir()
                create(temporary_path)
        yield directory


def get_or_compute_cached(
    task_name: str,
    fingerprint: str,
    contents: Sequence[bytes],
    compute: Callable[[list[int]], Iterable[bytes]],
    batch_size: int = BATCH_SIZE,
) -> list[bytes]:
    """Return a result for each content, computing and storing only those that are not cached.

    Args:
        task_name: the name under which progress is reported.
        fingerprint: identifies the computation, such as the model and its precision.
        contents: each input's bytes, or their digest.
        compute: returns the results for a batch of indices into `contents`.
        batch_size: how many results are computed and stored together.
    """
    keys = [hashlib.sha256(fingerprint.encode() + content).digest() for content in contents]
    with _connect() as database:
        results: dict[bytes, bytes] = {}
        for key in keys:
            results.update(database.execute("SELECT key, result FROM results WHERE key = ?", [key]))
        missing = list({key: i for i, key in enumerate(keys) if key not in results}.values())
        missing.sort(key=lambda i: len(contents[i]))  # texts of one length need no padding
        for start in range(0, len(missing), batch_size):
            indices = missing[start : start + batch_size]
            computed = dict(zip([keys[i] for i in indices], compute(indices), strict=True))
            with database:
                database.executemany("INSERT OR IGNORE INTO results VALUES (?,?)", computed.items())
            results |= computed
            progress.report_progress(task_name, start + len(indices), len(missing))
    return [results[key] for key in keys]


@contextmanager
def _connect() -> Iterator[sqlite3.Connection]:
    path = get_cache_directory() / FILE_NAME
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, result)")
            yield database
    except (OSError, sqlite3.Error) as error:
        raise TropeError(
            f"The cache {path} cannot be used ({error})."
            " Delete it, or set TROPE_CACHE to a writable directory."
        ) from error
