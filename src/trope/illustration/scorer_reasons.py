"""The local judge's reasons: the features in which an image differs most from the others.

A feature is a similarity between an image and a text. It can say which of two images is more like
the text, but not whether either one shows it, so every reason is a comparison.
"""

from collections.abc import Sequence

import numpy as np

MAX_REASON_COUNT = 3
MIN_SIMILARITY_DIFFERENCE = 0.01
"""A smaller difference is not reported."""
SINGLE_IMAGE_REASON = "The local judge only compares images, and there is no other."


def describe_differences(
    similarities: np.ndarray, weights: np.ndarray, descriptions: Sequence[str]
) -> list[tuple[str, ...]]:
    """Return each image's reasons, the one that moves its score most first.

    Args:
        similarities: a row for each image and a column for each feature.
        weights: the effect of each column on the score.
        descriptions: what each column measures the similarity to.
    """
    image_count = len(similarities)
    if image_count == 1:
        return [(SINGLE_IMAGE_REASON,)]
    others = "the other image" if image_count == 2 else "the others"
    other_means = (similarities.sum(0) - similarities) / (image_count - 1)

    all_reasons = []
    for differences in similarities - other_means:
        effects = differences * weights
        reasons = []
        for column in np.argsort(-np.abs(effects)):
            if abs(differences[column]) >= MIN_SIMILARITY_DIFFERENCE:
                label = "For" if effects[column] > 0 else "Against"
                relation = "closer to" if differences[column] > 0 else "further from"
                reasons.append(f"{label}: {relation} {descriptions[column]} than {others}.")
        reasons = reasons or [f"The local judge finds no clear difference from {others}."]
        all_reasons.append(tuple(reasons[:MAX_REASON_COUNT]))
    return all_reasons
