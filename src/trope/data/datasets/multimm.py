"""The layout of MultiMM's release (github.com/DUTIR-YSQ/MultiMM).

Its `data` directory has `EN.xlsx` and `CN.xlsx`, with images in `imgs_EN` and `imgs_CN`. The six
files such as `EN_train.csv` contain the authors' splits in clones from before October 2025, and
only a notice in later ones.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trope.data.paths import is_directory, is_file
from trope.data.rows import NumberedRows, Row, cell_to_text, normalize_column_name
from trope.errors import TropeError

IMAGE_ID_COLUMN = "picid"
LAST_COLUMN = "sentimentcategory"
STANDARD_COLUMN_NAMES = {
    "metaphoroccurrence": "metaphor",
    "unnamed2": "metaphor",  # The English label has no title.
    "sentimentcategory": "sentiment",
}
FILE_STEM = re.compile(r"(?P<culture>EN|CN)(_(?P<split>train|val|test))?")
SPLIT_COUNT = 3
MAX_NOTICE_BYTES = 1000

logger = logging.getLogger("trope")


def is_release_header(titles: Iterable[object]) -> bool:
    """Return whether a table names its images by `Pic_id`, and has no `image` column instead."""
    names = set(map(normalize_column_name, titles))
    return IMAGE_ID_COLUMN in names and "image" not in names


def has_trailing_notes(header: Sequence[str]) -> bool:
    """Return whether rows may have more cells than `header`, as the split files' notes do."""
    return normalize_column_name(header[-1]) == LAST_COLUMN


def is_release_directory(directory: Path) -> bool:
    """Return whether `directory` has one of the release's image directories."""
    return any(is_directory(directory / name) for name in ("imgs_EN", "imgs_CN"))


def is_withdrawn_split(path: Path) -> bool:
    """Return whether `path` is a split file that contains only the authors' notice."""
    match = FILE_STEM.fullmatch(path.stem)
    if not match or not match["split"] or not is_file(path):
        return False
    if path.stat().st_size > MAX_NOTICE_BYTES:
        return False
    return b"cross-validation" in path.read_bytes().lower()


def select_tables(paths: Sequence[Path]) -> list[Path]:
    """Drop the release's files that have no rows, or that repeat the rows of others in `paths`.

    A culture's three splits are preferred to its whole table, and that to incomplete splits.

    Raises:
        TropeError: `paths` has withdrawn splits, and no table for that culture.
    """
    paths_by_culture: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path in paths:
        match = FILE_STEM.fullmatch(path.stem)
        if match:
            paths_by_culture[path.parent, match["culture"]].append(path)
    excluded_paths: set[Path] = set()
    for (_, culture), culture_paths in paths_by_culture.items():
        excluded_paths |= set(culture_paths) - set(_select_culture_tables(culture, culture_paths))
    return [path for path in paths if path not in excluded_paths]


def _select_culture_tables(culture: str, paths: list[Path]) -> list[Path]:
    tables = [path for path in paths if not is_withdrawn_split(path)]
    if not tables:
        raise TropeError(
            f"{paths[0]} has no rows: MultiMM's authors withdrew their splits."
            f" Give {paths[0].with_name(f'{culture}.xlsx')}, or its directory."
        )
    splits = [path for path in tables if path.stem != culture]
    whole_tables = [path for path in tables if path.stem == culture]
    if len(splits) >= SPLIT_COUNT or not whole_tables:
        selected = splits
    elif is_release_directory(paths[0].parent):
        selected = whole_tables[:1]
    else:  # The user's own tables, with similar names.
        selected = tables
    for path in tables:
        if path not in selected:
            names = ", ".join(selected_path.name for selected_path in selected)
            logger.warning("%s is not read, since its rows are in %s.", path, names)
    return selected


def get_image_directory(path: Path) -> Path:
    """Return `imgs_EN` for `EN.xlsx` or `EN_train.csv`, and likewise for Chinese."""
    return path.parent / f"imgs_{path.stem[:2].upper()}"


def add_image_column(path: Path, rows: NumberedRows) -> Iterator[tuple[int, Row]]:
    """Give each row of the release's table an `image` path, if the image directory exists."""
    directory = get_image_directory(path)
    if not is_directory(directory):
        yield from rows
        return
    for line_number, row in rows:
        titles = [title for title in row if normalize_column_name(title) == IMAGE_ID_COLUMN]
        file_name = cell_to_text(row[titles[0]]) if titles else ""
        yield line_number, row | {"image": file_name and f"{directory.name}/{file_name}"}


def get_standard_column_names(titles: Iterable[str]) -> dict[str, str]:
    """Return the new title for each label column, so that both cultures' tables have the same."""
    titles_by_name = {normalize_column_name(title): title for title in titles}
    if IMAGE_ID_COLUMN not in titles_by_name:
        return {}
    new_titles: dict[str, str] = {}
    for name, new_title in STANDARD_COLUMN_NAMES.items():
        is_taken = new_title in titles_by_name or new_title in new_titles.values()
        if name in titles_by_name and not is_taken:
            new_titles[titles_by_name[name]] = new_title
    return new_titles
