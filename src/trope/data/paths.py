"""Deciding what a path names, and listing the files in a directory."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from trope.errors import TropeError

PathInput = str | os.PathLike[str]

STANDARD_INPUT = "-"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", *WORKBOOK_SUFFIXES)
DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".docx")
SYSTEM_PREFIXES = (".", "$RECYCLE.BIN", "__MACOSX", "@eaDir", "System Volume Information", "~$")
SYSTEM_FILE_NAMES = ("thumbs.db", "desktop.ini")
MAX_LISTED_NAMES = 5

logger = logging.getLogger("trope")


def get_suffix(path: PathInput) -> str:
    """Return the lower-case file extension, with its dot."""
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 (faster than constructing a Path)


def is_directory(path: PathInput) -> bool:
    """Like `Path.is_dir`, but false instead of raising for a name that is too long."""
    return os.path.isdir(path)  # noqa: PTH112


def is_file(path: PathInput) -> bool:
    """Like `Path.is_file`, but false instead of raising for a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def is_standard_input(source: object) -> bool:
    """Return whether `source` is "-", as a string or a path."""
    return isinstance(source, str | os.PathLike) and os.fspath(source) == STANDARD_INPUT


def is_table_name(path: PathInput) -> bool:
    """Return whether the extension is that of a table or of a document, which is read as one."""
    suffix = get_suffix(path)
    return suffix in TABLE_SUFFIXES or suffix in DOCUMENT_SUFFIXES


def is_path_argument(argument: PathInput) -> bool:
    """Return whether an argument that may also be a sentence names a file, directory or "-".

    The path need not exist: a mistyped path must be reported, not read as a sentence. Arguments
    of any length are safe to test.

    Args:
        argument: A path object, which is always a path, or a string.
    """
    if not isinstance(argument, str):
        return True
    if not argument.strip(". "):
        return False
    if argument == STANDARD_INPUT or os.path.lexists(argument):
        return True
    if argument.endswith((".", "!", "?", "。", "！", "？")):
        return False
    return is_table_name(argument) or _has_path_syntax(argument)


def _has_path_syntax(argument: str) -> bool:
    """Recognize `poems.cvs`, `data/poems`, `./my poems` and `my poems.pdf`, but no sentence."""
    if re.match(r"(\.{1,2}|~|[A-Za-z]:)[/\\]|\\\\|/[^/\s]+/|[a-z]+://\S+$", argument):
        return True
    if re.search(r"\S\.(pdf|doc|odt|rtf|json|html?|xml|zip|gz|png|jpe?g|webp)$", argument, re.I):
        return True
    if argument.endswith(("/", "\\")) or is_directory(argument.rpartition("/")[0]):
        return True
    suffix_letters = sorted(get_suffix(argument))
    if any(suffix_letters == sorted(suffix) for suffix in TABLE_SUFFIXES):
        return True  # Transposed letters, as in `my poems.cvs`.
    if re.search(r"[\s，。！？]", argument):
        return False
    if re.search(r"\w\.([a-z][a-z0-9]{1,4}|[A-Z]{2,5})$", argument):
        return True
    # Chinese has no spaces, and separates lines of verse with slashes.
    return bool(re.match(r"[\w.~-]*[/\\]", argument, re.ASCII))


def resolve_cell_path(directory: Path, cell: str) -> Path:
    """Return the path that a cell names, with either kind of slash, relative to `directory`."""
    return directory / cell.replace("\\", "/")


def format_names(names: list[str], total_count: int | None = None) -> str:
    """Join the first `MAX_LISTED_NAMES` names, and count the rest of `total_count`."""
    listed_names = names[:MAX_LISTED_NAMES]
    remaining_count = (total_count or len(names)) - len(listed_names)
    joined = ", ".join(listed_names)
    return f"{joined} and {remaining_count:,} more" if remaining_count else joined


def is_system_name(name: str) -> bool:
    """Return whether a file name is hidden, or belongs to the operating system or an editor."""
    return name.startswith(SYSTEM_PREFIXES) or name.lower() in SYSTEM_FILE_NAMES


def walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory` at any depth, sorted, without hidden and system files.

    Raises:
        TropeError: A directory cannot be listed.
    """
    try:
        yield from _walk_directory(directory, set())
    except OSError as error:
        raise TropeError(f"{error.filename} cannot be read ({error.strerror}).") from None


def _walk_directory(directory: Path, ancestors: set[Path]) -> Iterator[Path]:
    resolved = directory.resolve()
    if resolved in ancestors:  # A symbolic link can form a cycle.
        return
    for name in sorted(os.listdir(directory)):  # noqa: PTH208
        if is_system_name(name):
            continue
        path = directory / name
        if path.is_dir():
            yield from _walk_directory(path, ancestors | {resolved})
        else:
            yield path


def iter_files(
    directory: Path, predicate: Callable[[Path], bool], description: str
) -> Iterator[Path]:
    """Yield the files under `directory` that satisfy `predicate`, and log the others' names.

    Args:
        directory: Searched at any depth, without hidden and system files.
        predicate: Selects the files to yield.
        description: The plural name of those files in messages, such as "images".

    Raises:
        TropeError: No file matches, or a directory cannot be listed.
    """
    match_count = 0
    skipped_count = 0
    skipped_names: list[str] = []
    for path in walk_files(directory):
        if predicate(path):
            match_count += 1
            yield path
            continue
        skipped_count += 1
        if len(skipped_names) < MAX_LISTED_NAMES:
            skipped_names.append(str(path.relative_to(directory)))
    skipped = format_names(skipped_names, skipped_count)
    if not match_count:
        contents = f", only {skipped}" if skipped else ""
        raise TropeError(f"{directory} contains no {description}{contents}. Check the path.")
    if skipped:
        log_skipped_files(directory, description, skipped)


def log_skipped_files(directory: Path, description: str, names: str) -> None:
    """Warn that only the files of `description` in `directory` are read, and not `names`."""
    logger.warning("Only the %s in %s are read. Skipped: %s.", description, directory, names)


def list_files(directory: Path) -> list[Path]:
    """Return the files directly in `directory`, sorted, without hidden and system files."""
    entries = sorted(directory.glob("*"))
    return [path for path in entries if not is_system_name(path.name) and not path.is_dir()]
