"""Splitting examples so that no image or text is on both sides."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from trope.data.examples import Example
from trope.errors import TropeError

MIN_GROUPS_PER_CLASS = 5
CLASS_NAMES = ("literal", "metaphorical")
TIE_ABSOLUTE_TOLERANCE = 1e-8
TIE_RELATIVE_TOLERANCE = 1e-5


def group_examples(examples: Sequence[Example]) -> np.ndarray:
    """Return a number for each example, shared by those that an image or a text connects."""
    return find_connected_groups([example.identity_keys for example in examples])


def find_connected_groups(keys_by_row: Sequence[Iterable[Hashable]]) -> np.ndarray:
    """Return a number for each row, shared by the rows that a chain of common keys connects."""
    components = DisjointSet(range(len(keys_by_row)))
    first_rows: dict[Hashable, int] = {}
    for row, keys in enumerate(keys_by_row):
        for key in keys:
            components.merge(first_rows.setdefault(key, row), row)
    return np.array([components[row] for row in range(len(keys_by_row))])


def count_groups_by_class(examples: Sequence[Example], groups: np.ndarray) -> list[int]:
    """Return how many different `groups` have a literal example, and a metaphorical one."""
    labels = np.array([example.metaphor for example in examples])
    return [len(set(groups[labels == label])) for label in range(len(CLASS_NAMES))]


def require_both_classes(examples: Sequence[Example]) -> None:
    """Raise TropeError unless each class has `MIN_GROUPS_PER_CLASS` different examples."""
    group_counts = count_groups_by_class(examples, group_examples(examples))
    for name, group_count in zip(CLASS_NAMES, group_counts, strict=True):
        if not group_count:
            raise TropeError(
                f"The training rows have one class only: none is {name}. Add some that are."
            )
        if group_count < MIN_GROUPS_PER_CLASS:
            raise TropeError(
                f"The training rows have {group_count} different {name} examples (those that share"
                f" an image or a text count as one). Give at least {MIN_GROUPS_PER_CLASS}."
            )


def assign_folds(labels: np.ndarray, groups: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return each row's fold, with each group in one fold and the labels spread evenly.

    The folds equal those of scikit-learn's shuffled `StratifiedGroupKFold`, which takes several
    times as long because it tries the folds one at a time.

    Args:
        labels: Each row's class.
        groups: Rows with the same value get the same fold.
        fold_count: The number of folds.
        seed: The seed of the order in which groups are assigned.

    Raises:
        TropeError: There are fewer groups than folds.
    """
    if (group_count := len(set(groups))) < fold_count:
        raise TropeError(
            f"{fold_count} folds need as many different examples, and there are {group_count}"
            " (those that share an image or a text count as one). Give more."
        )
    class_ids = np.unique(labels, return_inverse=True)[1]
    group_ids = np.unique(groups, return_inverse=True)[1]
    group_counts = np.zeros((group_count, class_ids.max() + 1))
    np.add.at(group_counts, (group_ids, class_ids), 1)
    shuffled_groups = np.random.RandomState(seed).permutation(group_count)
    most_uneven_first = np.argsort(-group_counts[shuffled_groups].std(axis=1), kind="stable")

    class_totals = group_counts.sum(axis=0)
    fold_counts = np.zeros((fold_count, len(class_totals)))
    fold_sizes = [0.0] * fold_count
    is_same_fold = np.eye(fold_count)[:, :, None]
    group_folds = np.zeros(group_count, int)
    for group in shuffled_groups[most_uneven_first]:
        # The axes are (the fold that gets the group, fold, class).
        candidates = (fold_counts + is_same_fold * group_counts[group]) / class_totals
        fold = _select_fold(candidates.std(axis=1).mean(axis=1).tolist(), fold_sizes)
        fold_counts[fold] += group_counts[group]
        fold_sizes[fold] += group_counts[group].sum()
        group_folds[group] = fold
    return group_folds[group_ids]


def _select_fold(imbalances: list[float], fold_sizes: list[float]) -> int:
    """Return the fold with the least imbalance, or among nearly equal ones the smallest."""
    best = 0
    for fold, imbalance in enumerate(imbalances):
        excess = imbalance - imbalances[best]
        is_tie = excess <= TIE_ABSOLUTE_TOLERANCE + TIE_RELATIVE_TOLERANCE * imbalances[best]
        if excess < 0 or (is_tie and fold_sizes[fold] < fold_sizes[best]):
            best = fold
    return best


def find_leaked_examples(held_out: Sequence[Example], training: Sequence[Example]) -> list[bool]:
    """Return, for each held-out example, whether a training example has its image or its text."""
    training_keys = {key for example in training for key in example.identity_keys}
    return [not training_keys.isdisjoint(example.identity_keys) for example in held_out]
