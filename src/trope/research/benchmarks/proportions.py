"""The proportion of a benchmark's outcomes that are correct."""

from collections.abc import Sequence

from trope.data.proportions import Proportion as Proportion


def estimate_proportion(outcomes: Sequence[bool]) -> Proportion:
    """Return the proportion of independent `outcomes` that are true, with its Wilson interval."""
    return Proportion.from_counts(int(sum(outcomes)), len(outcomes))
