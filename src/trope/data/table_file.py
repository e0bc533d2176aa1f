"""A table's path together with the options for reading it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from trope.data.paths import PathInput, is_directory, is_standard_input, is_table_name
from trope.errors import TropeError

ArgumentT = TypeVar("ArgumentT")


@dataclass(frozen=True)
class TableFile(os.PathLike[str]):
    """The path of a table or document, with the options for reading it.

    It is accepted wherever the path of a table is.

    Args:
        path: A file, a directory whose files all use these options, or "-" for standard input.
        encoding: The Python codec of a text file, such as "big5". By default it is detected, and
            a file whose encoding is uncertain is refused.
        sheet_name: The sheet of a workbook. By default, the visible sheet that has the columns.

    Raises:
        TropeError: `encoding` is not a text encoding.
    """

    path: PathInput
    encoding: str | None = None
    sheet_name: str | None = None

    def __post_init__(self) -> None:
        if self.encoding is None:
            return
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise TropeError(
                f"{self.encoding!r} is not a text encoding."
                " Set `encoding` to one such as utf-8, gbk, big5, cp1252 or mac-roman."
            ) from None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)

    def with_path(self, path: PathInput) -> "TableFile":
        """Return the same options for the file at `path`."""
        return replace(self, path=path)


def to_table_file(source: PathInput) -> TableFile:
    """Return `source` itself if it is a `TableFile`, and otherwise one with default options."""
    return source if isinstance(source, TableFile) else TableFile(source)


def apply_table_options(
    arguments: Iterable[ArgumentT] | None, encoding: str | None, sheet_name: str | None
) -> list[ArgumentT | TableFile]:
    """Attach a command's reading options to the arguments that name tables.

    Args:
        arguments: Only tables, documents, directories and "-" are wrapped in a `TableFile`.
            Sentences and images are returned unchanged, as is everything if no option is set.
        encoding: See `TableFile`.
        sheet_name: See `TableFile`.
    """
    has_options = encoding is not None or sheet_name is not None
    results: list[ArgumentT | TableFile] = []
    for argument in arguments or ():
        if has_options and isinstance(argument, str | os.PathLike) and _is_table_path(argument):
            results.append(TableFile(argument, encoding, sheet_name))
        else:
            results.append(argument)
    return results


def _is_table_path(path: PathInput) -> bool:
    return is_standard_input(path) or is_table_name(path) or is_directory(path)
