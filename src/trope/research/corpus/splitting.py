"""`trope.split`: a grouped, stratified split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from pathlib import Path

import numpy as np

from trope.data import writers
from trope.data.labels import SPLITS
from trope.data.rows import Row, normalize_column_name
from trope.data.splits import assign_folds
from trope.data.tables import PathInput, TableSources, list_sources
from trope.errors import MAX_RANDOM_SEED, TropeError, require_range
from trope.records import Record
from trope.research.corpus.export import export_entries
from trope.research.corpus.items import Corpus, require_few_classes

MAX_CLASS_COUNT = 50
SHARE_STEP = 5


@dataclass(frozen=True)
class SplitSummary(Record):
    """The content of one split.

    Attributes:
        split: "train", "validation" or "test".
        rows: The number of rows.
        groups: The number of groups of rows that were kept together.
        labels: The number of rows of each class.
    """

    split: str
    rows: int
    groups: int
    labels: dict[str, int]


def split(
    tables: TableSources,
    output: PathInput,
    *,
    shares: Sequence[int] = (80, 10, 10),
    label: str | None = None,
    group: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> list[SplitSummary]:
    """Write a corpus to a new table with a `split` column, which `train` follows.

    The split is stratified by label and culture. Rows that share an image or a text stay together.
    An existing `split` column is kept as `old_split`.

    Args:
        tables: Files, directories or in-memory tables of sentences or advertisements.
        output: The table to write. Images that have no file are saved in `NAME-images` beside it.
        shares: The percentages of training, validation and optionally test, in multiples of 5.
        label: The column to stratify by. By default, the metaphor label if there is one.
        group: A column. Rows that have the same value in it also stay together.
        seed: The seed of the assignment.
        overwrite: Replace `output` if it exists. An input is never replaced.

    Returns:
        One record for each split.

    Raises:
        TropeError: If a table cannot be read, `output` cannot be written, `shares` is invalid,
            `label` has over 50 classes, or there are too few rows.
    """
    require_range("seed", seed, 0, MAX_RANDOM_SEED)
    _validate_shares(shares)
    sources, output_path = list_sources(tables), Path(output)
    writers.require_writable(output_path, sources, overwrite, report=False)
    corpus = Corpus(sources)
    groups = corpus.find_groups(group)
    label = label or corpus.find_metaphor_column()
    labels = np.array(corpus.get_labels(label) if label else [""] * len(groups))
    if label:
        require_few_classes(label, labels.tolist(), MAX_CLASS_COUNT)
        corpus.log_unlabeled_rows(label, labels.tolist())
    row_splits = _assign_splits(labels, corpus.cultures, groups, shares, seed)

    rows = export_entries(corpus.entries, output_path)
    writers.save_table(output_path, list(map(_add_split_column, rows, row_splits)), overwrite)
    summaries = []
    for name in SPLITS[: len(shares)]:
        mask = row_splits == name
        label_counts = dict(sorted(Counter(labels[mask].tolist()).items())) if label else {}
        summaries.append(SplitSummary(name, int(mask.sum()), len(set(groups[mask])), label_counts))
    return summaries


def _validate_shares(shares: Sequence[int]) -> None:
    are_multiples = all(share > 0 and share % SHARE_STEP == 0 for share in shares)
    if len(shares) not in (2, 3) or sum(shares) != 100 or not are_multiples:
        raise TropeError(
            f"`shares` is {'/'.join(map(str, shares))}."
            f" Give two or three multiples of {SHARE_STEP} that add up to 100."
        )


def _assign_splits(
    labels: np.ndarray,
    cultures: Sequence[str],
    groups: np.ndarray,
    shares: Sequence[int],
    seed: int,
) -> np.ndarray:
    """Return each row's split name, by making equal folds and giving each split its share."""
    fold_percentage = gcd(*map(int, shares))
    fold_count = 100 // fold_percentage
    group_count = len(set(groups))
    if min(group_count, _count_largest_class(labels)) < fold_count:
        raise TropeError(
            f"{len(groups):,} rows in {group_count:,} groups are too few for folds of"
            f" {fold_percentage}%. Add rows, or give rounder `shares`."
        )
    strata = np.array(
        [f"{culture} {label}" for culture, label in zip(cultures, labels, strict=True)]
    )
    if _count_largest_class(strata) < fold_count:
        strata = labels
    folds_per_split = [int(share) // fold_percentage for share in shares]
    split_by_fold = np.repeat(SPLITS[: len(shares)], folds_per_split)
    return split_by_fold[assign_folds(strata, groups, fold_count, seed)]


def _count_largest_class(labels: np.ndarray) -> int:
    return max(Counter(labels).values())


def _add_split_column(row: Row, split_name: str) -> Row:
    new_row = {}
    for title, cell in row.items():
        new_row["old_split" if normalize_column_name(title) == "split" else title] = cell
    return new_row | {"split": str(split_name)}
