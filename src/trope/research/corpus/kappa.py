"""`trope.agreement`: inter-annotator agreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import sparse, special

from trope.data.tables import TableSources
from trope.errors import TropeError
from trope.records import Record
from trope.research.corpus.ratings import Ratings, RatingTables

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Agreement(Record):
    """The annotators' agreement on one label column.

    Attributes:
        column: The column's title.
        items: The number of items with at least two ratings.
        annotators: The number of annotators with at least one rating.
        kappa: Fleiss' kappa, on the items with the most common number of ratings. None if those
            items all have the same label.
        interval: The 95% confidence interval of `kappa`.
        kappa_items: The number of items that `kappa` is computed on.
        alpha: Krippendorff's nominal alpha, on all `items`. Report it if ratings are missing.
        disputed: The items whose ratings differ.
    """

    column: str
    items: int
    annotators: int
    kappa: float | None
    interval: Interval | None
    kappa_items: int
    alpha: float | None
    disputed: tuple[str, ...]


def agreement(tables: TableSources, *, columns: Sequence[str] = ()) -> list[Agreement]:
    """Measure inter-annotator agreement.

    Spellings of one label agree, such as `1`, `TRUE` and `yes`. An empty cell, `NA`, `nan`, `NULL`
    or `-` is a missing rating.

    Args:
        tables: Files or in-memory tables in long format: the columns `item` and `annotator`, and
            one column for each label.
        columns: The label columns to measure. By default, all of them.

    Returns:
        One record for each label column.

    Raises:
        TropeError: If a table cannot be read, a column is missing, an annotator gave one item two
            different labels, or no item has two ratings.
    """
    rating_tables = RatingTables(tables)
    results = []
    for column in rating_tables.select_label_columns(columns):
        ratings = rating_tables.get_ratings(column, merge_synonyms=True)
        results.append(compute_agreement(rating_tables.column_titles[column], ratings))
    if not any(result.items for result in results):
        raise TropeError(
            "No item has a label from two annotators. Give a row for each item and annotator."
        )
    return results


def compute_agreement(column: str, ratings: Ratings) -> Agreement:
    """Compute the agreement statistics of the label column `column` from its `ratings`."""
    rating_counts = ratings.counts.sum(1).astype(int)
    is_compared = rating_counts > 1
    # Fleiss' kappa needs the same number of ratings for every item. In a tie, the larger is used.
    size_frequencies = np.bincount(rating_counts[is_compared], minlength=1)
    modal_size = np.flatnonzero(size_frequencies == size_frequencies.max())[-1]
    is_complete = is_compared & (rating_counts == modal_size)
    kappa, interval = _compute_fleiss_kappa(ratings.counts[is_complete], modal_size)
    distinct_label_counts = np.diff(ratings.counts.indptr)
    return Agreement(
        column=column,
        items=int(is_compared.sum()),
        annotators=ratings.annotator_count,
        kappa=kappa,
        interval=interval,
        kappa_items=int(is_complete.sum()),
        alpha=_compute_krippendorff_alpha(ratings.counts[is_compared]),
        disputed=tuple(compress(ratings.items, (distinct_label_counts > 1).tolist())),
    )


def _has_several_labels(counts: sparse.csr_array) -> bool:
    return bool(np.count_nonzero(counts.sum(0)) > 1)


def _compute_fleiss_kappa(
    counts: sparse.csr_array, rater_count: int
) -> tuple[float | None, Interval | None]:
    """Return kappa and its 95% interval, from (item, label) counts that sum to `rater_count`."""
    if not _has_several_labels(counts):
        return None, None
    item_count = counts.shape[0]
    observed_by_item = (counts.power(2).sum(1) - rater_count) / (rater_count * (rater_count - 1))
    label_proportions = counts.mean(0) / rater_count
    expected_by_item = counts @ label_proportions / rater_count
    expected = expected_by_item.mean()
    kappa = float((observed_by_item.mean() - expected) / (1 - expected))
    if item_count < 2:
        return kappa, None
    # The delta method: the standard error follows from each item's influence on kappa.
    influence = (observed_by_item - 2 * (1 - kappa) * expected_by_item) / (1 - expected)
    standard_error = influence.std(ddof=1) / item_count**0.5
    margin = float(special.stdtrit(item_count - 1, 0.975) * standard_error)
    return kappa, (max(-1.0, kappa - margin), min(1.0, kappa + margin))


def _compute_krippendorff_alpha(counts: sparse.csr_array) -> float | None:
    """Return the nominal alpha, from the (item, label) counts of items with several ratings."""
    if not _has_several_labels(counts):
        return None
    rating_counts, total = counts.sum(1), counts.sum()
    disagreeing_pairs = rating_counts**2 - counts.power(2).sum(1)
    observed_disagreement = (disagreeing_pairs / (rating_counts - 1)).sum()
    expected_disagreement = (total**2 - np.square(counts.sum(0)).sum()) / (total - 1)
    return float(1 - observed_disagreement / expected_disagreement)
