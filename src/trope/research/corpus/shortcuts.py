"""`trope.audit`: how well surface features alone predict a label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from trope import progress
from trope.data.tables import TableSources
from trope.errors import MAX_RANDOM_SEED, TropeError, require_range
from trope.records import Record
from trope.research.corpus.items import Corpus, require_few_classes
from trope.research.corpus.probing import (
    MIN_GROUPS_PER_CLASS,
    ProbeResult,
    flag_shortcuts,
    list_testable_classes,
    run_probe,
)
from trope.research.corpus.shortcut_features import extract_shortcut_features

MAX_CLASS_COUNT = 20
MAX_CULTURE_FRACTION = 0.9
"""A culture with at least this fraction of the rows is not probed apart from the whole corpus."""


@dataclass(frozen=True, kw_only=True)
class Audit(Record):
    """The shortcuts and the leakage in a corpus.

    Attributes:
        label: The column that was predicted.
        rows: The number of rows.
        guesses: One result for each feature set and culture, the highest ROC AUC first.
        repeated_rows: The number of rows that share an image or a text with an earlier row.
        conflicts: The number of groups of repeated rows whose labels differ.
        across_splits: For each pair of splits, or else of tables, how many rows of the second
            repeat a row of the first.
    """

    label: str
    rows: int
    guesses: tuple[ProbeResult, ...]
    repeated_rows: int
    conflicts: int
    across_splits: dict[str, int]


def audit(
    tables: TableSources, *, label: str | None = None, columns: Sequence[str] = (), seed: int = 0
) -> Audit:
    """Predict a label from each set of surface features, and count repeats across splits.

    The features are typography, length, language, image size, file order, file name and the other
    columns. Rows are held out together with their repeats.

    Args:
        tables: Files, directories or in-memory tables of labelled sentences or advertisements.
        label: The column to predict. By default, the metaphor label.
        columns: The columns to use as features. By default, all the others.
        seed: The seed of the folds and the classifiers.

    Returns:
        The score of every feature set, and the counts of repeated rows.

    Raises:
        TropeError: If a table cannot be read, or `label` is missing, has over 20 classes, or has
            fewer than two classes of 10 distinct rows.
    """
    require_range("seed", seed, 0, MAX_RANDOM_SEED)
    columns = [columns] if isinstance(columns, str) else columns
    corpus = Corpus(tables)
    label = label or corpus.find_metaphor_column() or "metaphor"
    labels, groups = np.array(corpus.get_labels(label)), corpus.find_groups()
    require_few_classes(label, labels.tolist(), MAX_CLASS_COUNT)
    corpus.log_unlabeled_rows(label, labels.tolist())
    subsets = _select_subsets(np.array(corpus.cultures), labels, groups)
    if not subsets:
        raise TropeError(
            f"The column {label!r} needs two classes of {MIN_GROUPS_PER_CLASS} distinct rows each."
            " Add rows, or choose another `label`."
        )
    probes = []
    for feature_name, features in extract_shortcut_features(corpus, label, columns).items():
        for subset_name, mask in subsets.items():
            if np.ptp(features[mask], axis=0).any():  # constant features predict nothing
                probes.append(
                    (feature_name, subset_name, features[mask], labels[mask], groups[mask])
                )
    with threadpool_limits(1, "openmp"):  # threads slow down trees this small
        results = [run_probe(*probe, seed) for probe in progress.track_progress("Probing", probes)]
    return Audit(
        label=label,
        rows=len(labels),
        guesses=tuple(sorted(flag_shortcuts(results), key=lambda result: -result.roc_auc)),
        repeated_rows=len(groups) - len(set(groups)),
        conflicts=_count_conflicting_groups(groups, labels),
        across_splits=_count_repeats_across_splits(corpus),
    )


def _select_subsets(
    cultures: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the row masks to probe: all labelled rows, and each culture's.

    A shortcut in one culture's rows is diluted by the other cultures'.
    """
    is_labeled = labels != ""
    masks = {"all": is_labeled}
    for culture in sorted(set(cultures.tolist())):
        mask = is_labeled & (cultures == culture)
        if mask.mean() < MAX_CULTURE_FRACTION:
            masks[culture] = mask
    return {
        name: mask
        for name, mask in masks.items()
        if len(list_testable_classes(labels[mask], groups[mask])) > 1
    }


def _count_conflicting_groups(groups: np.ndarray, labels: np.ndarray) -> int:
    distinct_pairs = set(zip(groups, labels, strict=True))
    label_counts = Counter(group for group, label in distinct_pairs if label)
    return sum(count > 1 for count in label_counts.values())


def _count_repeats_across_splits(corpus: Corpus) -> dict[str, int]:
    keys_by_split = defaultdict(list)
    for split, table_name, keys in zip(
        corpus.splits, corpus.table_names, corpus.identity_keys, strict=True
    ):
        keys_by_split[split or table_name].append(keys)
    split_order = sorted(keys_by_split, key=lambda name: (name != "train", name == "test"))
    repeat_counts = {}
    for first, second in combinations(split_order, 2):
        first_keys = set().union(*keys_by_split[first])
        is_repeat = [not first_keys.isdisjoint(keys) for keys in keys_by_split[second]]
        repeat_counts[f"{second} in {first}"] = sum(is_repeat)
    return repeat_counts
