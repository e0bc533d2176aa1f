"""Each culture's training, validation and test rows: one split, or one for each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from trope.data import splits
from trope.data.examples import Example
from trope.data.text import detect_language
from trope.detection.grouping import assign_grouped_folds, group_near_duplicates
from trope.errors import TropeError

CULTURE_NAMES = {"en": "EN", "zh": "CN"}
MIN_ROW_COUNT = 30


@dataclass(frozen=True, eq=False)
class Split:
    train: list[Example]
    validation: list[Example]
    test: list[Example]

    @property
    def has_images(self) -> bool:
        return all(any(e.image is not None for e in rows) for rows in (self.train, self.test))

    def map_examples(self, transform: Callable[[list[Example]], list[Example]]) -> "Split":
        return Split(transform(self.train), transform(self.validation), transform(self.test))


def split_by_culture(
    examples: Sequence[Example], fold_count: int | None, notes: list[str]
) -> dict[str, list[Split]]:
    """Return the splits of each culture that has enough rows, and describe them in `notes`."""
    cultures = np.array([e.culture or detect_language(e.text or "") for e in examples])
    folds = assign_culture_folds(examples, fold_count) if fold_count else None
    splits_by_culture = {}
    for code, name in CULTURE_NAMES.items():
        rows = list(compress(examples, cultures == code))
        if len(rows) < MIN_ROW_COUNT:
            if rows:
                notes.append(f"{name}: {len(rows)} rows are too few, and are left out.")
        elif folds is not None:
            splits_by_culture[name] = _create_fold_splits(rows, folds[cultures == code])
            notes.append(
                f"{name}: {len(rows):,} rows in {fold_count} folds, grouped by near-duplicate image"
                " and normalised text. Each fold is tested once, with the next as validation."
            )
        else:
            splits_by_culture[name] = [_create_single_split(rows)]
            notes.append(f"{name}: {_describe_split(splits_by_culture[name][0])}")
    if not splits_by_culture:
        raise TropeError(f"No culture has {MIN_ROW_COUNT} rows. Give a larger table.")
    return splits_by_culture


def assign_culture_folds(examples: Sequence[Example], fold_count: int) -> np.ndarray:
    """Assign folds to all cultures at once, so that no image leaks from one to the other."""
    splits.require_both_classes(examples)
    strata = [f"{example.culture} {example.metaphor}" for example in examples]
    labels = np.unique(strata, return_inverse=True)[1]
    if np.bincount(labels).max() < fold_count:
        raise TropeError(f"{len(examples)} rows are too few for `folds={fold_count}`. Give fewer.")
    return splits.assign_folds(labels, group_near_duplicates(examples), fold_count, seed=0)


def _create_fold_splits(rows: list[Example], folds: np.ndarray) -> list[Split]:
    fold_ids = np.unique(folds)
    fold_splits = []
    for test_fold, validation_fold in zip(fold_ids, np.roll(fold_ids, -1), strict=True):
        is_test, is_validation = folds == test_fold, folds == validation_fold
        train = list(compress(rows, ~is_test & ~is_validation))
        splits.require_both_classes(train)
        validation, test = list(compress(rows, is_validation)), list(compress(rows, is_test))
        fold_splits.append(Split(train, validation, test))
    return fold_splits


def _create_single_split(rows: list[Example]) -> Split:
    """Use the data's own split. A missing part is a tenth of the rows, the same for every seed."""
    train = [row for row in rows if row.split in (None, "train")]
    splits.require_both_classes(train)
    parts = [[row for row in rows if row.split == name] for name in ("test", "validation")]
    held_out = [part for part in parts if part]
    for fold_count in (10, 9)[len(held_out) :]:
        folds = assign_grouped_folds(train, fold_count, seed=0)
        held_out.append(list(compress(train, folds == 0)))
        train = list(compress(train, folds != 0))
    return Split(train, validation=held_out[1], test=held_out[0])


def _describe_split(split: Split) -> str:
    origin = "the data's own" if any(row.split for row in split.train + split.test) else "a grouped"
    leaked_count = sum(splits.find_leaked_examples(split.test, split.train))
    return (
        f"from {origin} split, {len(split.train):,} training, {len(split.validation):,} validation"
        f" and {len(split.test):,} test rows. {leaked_count:,} test rows repeat a training row's"
        " image or text."
    )
