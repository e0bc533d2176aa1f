"""Proportions with 95% confidence intervals."""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Self

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Proportion:
    """An estimated proportion.

    Attributes:
        value: The estimate, from 0 to 1.
        interval: Its 95% confidence interval.
        rows: The number of observations.
    """

    value: float
    interval: tuple[float, float]
    rows: int

    @classmethod
    def from_counts(cls, count: int, row_count: int) -> Self:
        """Return `count` of `row_count` independent observations, with its Wilson interval."""
        value = count / row_count
        return cls(value, compute_wilson_interval(value, row_count), row_count)

    @property
    def count(self) -> int:
        """The number of observations that have the property."""
        return round(self.value * self.rows)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{100 * self.value:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval.

    Args:
        proportion: The observed proportion.
        sample_size: The effective sample size. It may be fractional, which SciPy's `binomtest`
            does not accept.
    """
    prior_weight = Z_95**2 / sample_size
    center = (proportion + prior_weight / 2) / (1 + prior_weight)
    variance = (proportion * (1 - proportion) + prior_weight / 4) / sample_size
    margin = Z_95 * sqrt(variance) / (1 + prior_weight)
    # Rounding would otherwise leave a bound just short of an observed 0 or 1.
    low = center - margin if proportion > 0 else 0.0
    high = center + margin if proportion < 1 else 1.0
    return low, high
