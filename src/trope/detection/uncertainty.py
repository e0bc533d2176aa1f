"""The band of probabilities around one half in which a verdict is reported as uncertain."""

import numpy as np

from trope.detection.record import THRESHOLD

TARGET_ACCURACY = 0.85
MAX_UNCERTAIN_FRACTION = 0.5
MIN_MARGIN = 0.1
"""Also the margin of a detector whose file has none."""


def choose_margin(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the band's half-width, from the probabilities of held-out rows.

    It is the narrowest band outside which `TARGET_ACCURACY` of the verdicts are correct, but it
    holds at most `MAX_UNCERTAIN_FRACTION` of the rows, and is at least `MIN_MARGIN`.
    """
    margins = np.abs(probabilities - THRESHOLD)
    most_certain_first = np.argsort(-margins)
    is_correct = ((probabilities >= THRESHOLD) == labels)[most_certain_first]
    certain_counts = np.arange(1, len(labels) + 1)
    is_acceptable = is_correct.cumsum() >= TARGET_ACCURACY * certain_counts
    is_acceptable |= certain_counts <= np.ceil((1 - MAX_UNCERTAIN_FRACTION) * len(labels))
    last_certain = np.flatnonzero(is_acceptable)[-1]
    if last_certain == len(labels) - 1:
        return MIN_MARGIN
    return max(MIN_MARGIN, float(margins[most_certain_first[last_certain]]))


def is_uncertain(probability: float, margin: float) -> bool:
    """Return whether `probability` is less than `margin` away from the threshold."""
    return abs(probability - THRESHOLD) < margin
