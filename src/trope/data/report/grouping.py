"""Assigning a report's rows to the groups that it compares."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from trope.data.formatting import format_cell
from trope.data.rows import is_missing_value

MAX_COMPARED_GROUPS = 40
REGION_CODE = "NA"
"""A marker of missing values elsewhere. In a column of markets, it is North America or Namibia."""
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
# Not next to a digit or a symbol, where they tell "1.5" from "15" and "A-" from "A".
_SEPARATORS_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])([ \-_.'’]+(?=[^\W\d_])|\.$)")


@dataclass(frozen=True)
class Grouping:
    """The group of each row.

    Attributes:
        name: what the groups are, such as "brand".
        row_labels: each row's group, in row order. None for a row without a value.
        spellings: for each group whose value was spelled in several ways, the other spellings.
    """

    name: str
    row_labels: Sequence[str | None]
    spellings: dict[str, list[str]]

    def list_labels(self) -> list[str]:
        """Return the groups in alphabetical order, with numbers in numerical order."""
        return sorted(set(filter(None, self.row_labels)), key=_get_sort_key)

    def select_compared_labels(self) -> list[str]:
        """Return the `MAX_COMPARED_GROUPS` largest groups, in the order of `list_labels`."""
        row_counts = Counter(filter(None, self.row_labels))
        largest = dict(row_counts.most_common(MAX_COMPARED_GROUPS))
        return [label for label in self.list_labels() if label in largest]


def group_cells(name: str, cells: Sequence[object]) -> Grouping:
    """Group cells that differ only in case, accents, or the spaces and hyphens between letters.

    Args:
        name: the column's title.
        cells: one for each row. A group is labelled with its most frequent spelling.
    """
    texts = [_format_group_cell(cell) for cell in cells]
    spellings_by_key = defaultdict(list)
    for text, _ in Counter(filter(None, texts)).most_common():
        spellings_by_key[_normalize_spelling(text)].append(text)
    labels_by_text: dict[str, str] = {}
    other_spellings = {}
    for label, *others in spellings_by_key.values():
        labels_by_text |= dict.fromkeys([label, *others], label)
        if others:
            other_spellings[label] = others
    return Grouping(name, [labels_by_text.get(text) for text in texts], other_spellings)


def list_directory_names(paths: Sequence[str | None]) -> list[str | None]:
    """Return for each path the first directory in which the paths differ.

    For ads/nike/2024/a.jpg and ads/puma/b.jpg, those are "nike" and "puma". A file that is directly
    in the directory that all paths share gets None, unless all of them are.
    """
    directories = {path: _split_directory(path) for path in filter(None, paths)}
    levels = zip(*directories.values(), strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    if all(len(parts) == common_depth for parts in directories.values()):
        common_depth -= 1
    names = {
        path: parts[common_depth]
        for path, parts in directories.items()
        if len(parts) > common_depth
    }
    return [names.get(path or "") for path in paths]


def _split_directory(path: str) -> tuple[str, ...]:
    # Unlike `Path.resolve`, this keeps the name of a directory that is a symbolic link.
    return Path(os.path.abspath(path)).parent.parts  # noqa: PTH100


def _format_group_cell(cell: object) -> str:
    """Return the cell on one line, or an empty string if it has no value."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = " ".join(format_cell(cell).split())
    return "" if is_missing_value(text) and text != REGION_CODE else text


def _normalize_spelling(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return _SEPARATORS_BETWEEN_LETTERS.sub("", _LATIN_ACCENTS.sub("", decomposed))


def _get_sort_key(label: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), _normalize_spelling(label))
