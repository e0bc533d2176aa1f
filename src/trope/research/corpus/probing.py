"""Cross-validates a small classifier on one set of features, and tests it against chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import norm
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GroupKFold

FOLD_COUNT = 5
MIN_GROUPS_PER_CLASS = 10
SIGNIFICANCE_LEVEL = 0.01
"""The probability that random labels yield any shortcut."""
MIN_ROC_AUC = 0.55
MAX_BIN_COUNT = 255
MAX_CATEGORY_COUNT = 32


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    """How well one set of features predicts the label on held-out rows.

    Attributes:
        clue: The name of the feature set.
        among: A culture, or "all".
        rows: The number of rows.
        accuracy: The fraction of correct predictions.
        macro_f1: The mean F1 score of the classes.
        roc_auc: The highest one-vs-rest ROC AUC of any class. Chance is 0.5.
        p_value: Of `roc_auc` against chance, with the Bonferroni correction for all the probes.
        shortcut: Whether the result is significant and large enough to matter.
    """

    clue: str
    among: str
    rows: int
    accuracy: float
    macro_f1: float
    roc_auc: float
    p_value: float
    shortcut: bool = False


def list_testable_classes(labels: np.ndarray, groups: np.ndarray) -> list[str]:
    """Return the sorted classes that have at least `MIN_GROUPS_PER_CLASS` distinct groups."""
    return [
        name
        for name in np.unique(labels)
        if _count_groups(groups, labels == name) >= MIN_GROUPS_PER_CLASS
    ]


def run_probe(
    feature_name: str,
    subset_name: str,
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> ProbeResult:
    """Score one feature set. The p-value is not yet corrected for the other probes.

    Args:
        feature_name: Reported as `clue`.
        subset_name: Reported as `among`.
        features: A (row, feature) matrix.
        labels: Each row's class. Rows of classes that are too small are ignored.
        groups: Rows with the same value are in the same fold.
        seed: The seed of the folds and the classifier.
    """
    classes = list_testable_classes(labels, groups)
    is_testable = np.isin(labels, classes)
    features, groups = features[is_testable], groups[is_testable]
    class_ids = np.searchsorted(classes, labels[is_testable])
    probabilities = _predict_out_of_fold(features, class_ids, groups, seed)
    predictions = probabilities.argmax(1)

    roc_aucs, p_values = [], []
    for class_id in range(len(classes)):
        is_positive = class_ids == class_id
        roc_aucs.append(float(roc_auc_score(is_positive, probabilities[:, class_id])))
        p_values.append(_compute_auc_p_value(roc_aucs[-1], is_positive, groups))
    test_count = len(classes) if len(classes) > 2 else 1  # two classes have the same AUC
    return ProbeResult(
        clue=feature_name,
        among=subset_name,
        rows=len(class_ids),
        accuracy=float((predictions == class_ids).mean()),
        macro_f1=float(f1_score(class_ids, predictions, average="macro")),
        roc_auc=max(roc_aucs),
        p_value=test_count * min(p_values),
    )


def flag_shortcuts(results: Sequence[ProbeResult]) -> list[ProbeResult]:
    """Apply the Bonferroni correction to all of an audit's results, and set `shortcut`."""
    flagged_results = []
    for result in results:
        p_value = min(1.0, result.p_value * len(results))
        is_shortcut = p_value < SIGNIFICANCE_LEVEL and result.roc_auc >= MIN_ROC_AUC
        flagged_results.append(replace(result, p_value=p_value, shortcut=is_shortcut))
    return flagged_results


def _predict_out_of_fold(
    features: np.ndarray, class_ids: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """Return (row, class) probabilities, each from a classifier that was not trained on the row."""
    bins = _bin_features(features)
    category_ids = _find_categories(bins)
    probabilities = np.zeros((len(class_ids), class_ids.max() + 1))
    splitter = GroupKFold(FOLD_COUNT, shuffle=True, random_state=seed)
    for train_rows, test_rows in splitter.split(class_ids, groups=groups):
        labels = class_ids[train_rows]
        if category_ids is None:
            estimates = _predict_with_trees(bins[train_rows], labels, bins[test_rows], seed)
        else:
            estimates = _predict_by_category(
                category_ids[train_rows], labels, category_ids[test_rows]
            )
        probabilities[np.ix_(test_rows, np.unique(labels))] = estimates
    return probabilities


def _bin_features(features: np.ndarray) -> np.ndarray:
    """Return each value's quantile bin, without the constant features.

    With class weights, the classifier's own binning takes several times as long as its trees.
    """
    columns = []
    for column in features.T:
        edges = np.unique(column)
        if len(edges) > MAX_BIN_COUNT:
            fractions = np.linspace(0, 1, MAX_BIN_COUNT + 1)[1:]
            edges = np.unique(np.quantile(column, fractions, method="inverted_cdf"))
        if len(edges) > 1:
            columns.append(np.searchsorted(edges, column))
    return np.column_stack(columns) if columns else np.zeros((len(features), 1), int)


def _find_categories(bins: np.ndarray) -> np.ndarray | None:
    """Return each row's category, if the features are binary and have few combinations."""
    if bins.max() > 1:
        return None
    categories, category_ids = np.unique(np.packbits(bins, axis=1), axis=0, return_inverse=True)
    return category_ids.ravel() if len(categories) <= MAX_CATEGORY_COUNT else None


def _predict_by_category(
    train_ids: np.ndarray, labels: np.ndarray, test_ids: np.ndarray
) -> np.ndarray:
    """Return the balanced class frequencies of each category, which trees would only approach."""
    classes, class_ids, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = np.ones((MAX_CATEGORY_COUNT, len(classes)))  # Laplace smoothing
    np.add.at(weights, (train_ids, class_ids), class_sizes.mean() / class_sizes[class_ids])
    return (weights / weights.sum(axis=1, keepdims=True))[test_ids]


def _predict_with_trees(
    train_bins: np.ndarray, labels: np.ndarray, test_bins: np.ndarray, seed: int
) -> np.ndarray:
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.3,
        max_iter=20,
        max_depth=3,
        min_samples_leaf=min(20, len(labels) // 10),
        class_weight="balanced",
        early_stopping=False,
        random_state=seed,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return classifier.fit(train_bins, labels).predict_proba(test_bins)


def _compute_auc_p_value(roc_auc: float, is_positive: np.ndarray, groups: np.ndarray) -> float:
    """Return the one-sided p-value of the Mann-Whitney test, counting groups instead of rows."""
    positive_count = _count_groups(groups, is_positive)
    negative_count = _count_groups(groups, ~is_positive)
    variance = (positive_count + negative_count + 1) / (12 * positive_count * negative_count)
    # Doubled, because each fold is also training data for the others.
    return float(norm.sf((roc_auc - 0.5) / np.sqrt(2 * variance)))


def _count_groups(groups: np.ndarray, mask: np.ndarray) -> int:
    return len(np.unique(groups[mask]))
