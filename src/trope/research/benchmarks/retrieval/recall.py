"""Recall and rank, with their chance levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata, sem

from trope.data.gallery import POSITIVE_KIND, GalleryImage

RECALL_CUTOFFS = np.array([1, 5, 10])


@dataclass(frozen=True, kw_only=True)
class RecallMetrics:
    """Retrieval metrics. A recall is the mean of the recalls at 1, 5 and 10, from 0 to 1.

    The field names are keys of `results.json`.

    Attributes:
        texts: the number of distinct queries.
        pictures: the number of images, negatives included.
        ir: image retrieval: the recall of a text's image.
        ir_margin: half the width of `ir`'s 95% confidence interval.
        ir_chance: `ir` for random scores.
        tr: text retrieval: the recall of an image's text.
        tr_chance: `tr` for random scores.
        rank: the mean rank of a text's image in the whole gallery.
        rank_chance: `rank` for random scores.
        rank_among_negatives: the mean rank of a text's image among its own negatives, or None if
            there are none. With four negatives, the chance level is 3.
    """

    texts: int
    pictures: int
    ir: float
    ir_margin: float
    ir_chance: float
    tr: float
    tr_chance: float
    rank: float
    rank_chance: float
    rank_among_negatives: float | None


def list_queries(gallery: Sequence[GalleryImage], field: str) -> list[str]:
    """Return the distinct values of `field` among the positive images, in order."""
    values = [getattr(item, field) for item in gallery if item.kind == POSITIVE_KIND]
    return list(dict.fromkeys(values))


def compute_recall(
    gallery: Sequence[GalleryImage], field: str, scores: np.ndarray
) -> RecallMetrics:
    """Compute the metrics for one query field. Tied scores get their average rank.

    Args:
        gallery: one system's images.
        field: "metaphor", "scene" or "grounding".
        scores: a row for each of `list_queries(gallery, field)`, and a column for each image.
    """
    row_by_query = {query: row for row, query in enumerate(list_queries(gallery, field))}
    is_positive = np.array([item.kind == POSITIVE_KIND for item in gallery])
    columns = np.flatnonzero(is_positive).tolist()
    rows = np.array([row_by_query[getattr(gallery[column], field)] for column in columns])
    image_ranks = rankdata(-scores, axis=1)[rows, columns]
    text_ranks = rankdata(-scores, axis=0)[rows, columns]

    metaphors = np.array([item.metaphor for item in gallery])
    ranks_among_negatives = []
    for row, column in zip(rows, columns, strict=True):
        is_own_negative = ~is_positive & (metaphors == metaphors[column])
        if is_own_negative.any():
            candidate_scores = np.append(scores[row, column], scores[row, is_own_negative])
            ranks_among_negatives.append(rankdata(-candidate_scores)[0])

    image_recalls = (image_ranks[:, None] <= RECALL_CUTOFFS).mean(1)
    return RecallMetrics(
        texts=len(scores),
        pictures=len(gallery),
        ir=float(image_recalls.mean()),
        ir_margin=float(1.96 * sem(image_recalls)),
        ir_chance=_compute_random_baseline_recall(len(gallery)),
        tr=float((text_ranks[:, None] <= RECALL_CUTOFFS).mean()),
        tr_chance=_compute_random_baseline_recall(len(scores)),
        rank=float(image_ranks.mean()),
        rank_chance=(len(gallery) + 1) / 2,
        rank_among_negatives=(
            float(np.mean(ranks_among_negatives)) if ranks_among_negatives else None
        ),
    )


def _compute_random_baseline_recall(candidate_count: int) -> float:
    return float((RECALL_CUTOFFS / candidate_count).clip(0, 1).mean())
