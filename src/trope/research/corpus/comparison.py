"""Compares the source-target pairs of two cultures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.stats import false_discovery_control, fisher_exact

from trope.research.corpus.alignment import LabelAligner, LabelMatch

DomainPair = tuple[str, str]
"""(source, target)"""
PERMUTATION_COUNT = 1999
MIN_TESTED_USES = 5
MAX_REPORTED_PAIRS = 30


@dataclass(frozen=True)
class PairUsage:
    """How often two cultures use one source-target pair.

    Attributes:
        source: The source domain, in the first culture's vocabulary.
        target: The target domain, likewise.
        uses: The pair's count in each culture.
        q_value: Fisher's exact test with the Benjamini-Hochberg correction. None for a pair that
            is too rare to test.
    """

    source: str
    target: str
    uses: tuple[int, int]
    q_value: float | None


@dataclass(frozen=True, kw_only=True)
class CultureComparison:
    """The overlap of two cultures' source-target pairs.

    Attributes:
        cultures: The two cultures' names.
        compared: Each culture's count of metaphors whose source and target both have a match.
        shared_pairs: The number of distinct pairs that both cultures use.
        shared_by_chance: The mean of `shared_pairs` when the culture labels are permuted.
        p_value: The permutation test's probability of sharing this few pairs.
        shared: The most common pairs that both cultures use.
        distinct: The most common pairs that only one culture uses.
        matches: How the second culture's labels map to the first's.
    """

    cultures: tuple[str, str]
    compared: tuple[int, int]
    shared_pairs: int
    shared_by_chance: float
    p_value: float
    shared: tuple[PairUsage, ...]
    distinct: tuple[PairUsage, ...]
    matches: tuple[LabelMatch, ...]


def compare_cultures(
    cultures: tuple[str, str],
    pairs_by_culture: Mapping[str, Sequence[DomainPair]],
    aligner: LabelAligner,
) -> CultureComparison:
    """Compare two cultures' metaphors, in the first culture's vocabulary.

    A label without a match is excluded, or a gap in translation would count as a difference.

    Args:
        cultures: The two keys of `pairs_by_culture` to compare.
        pairs_by_culture: One pair for each metaphor.
        aligner: Matches the second culture's labels to the first's.
    """
    first_pairs, second_pairs = (pairs_by_culture[culture] for culture in cultures)
    matches = aligner.match_labels(
        Counter(chain(*second_pairs)), list(Counter(chain(*first_pairs)))
    )
    translations = {match.label: match.match for match in matches}
    matched_labels = set(translations.values())
    first_pairs = [pair for pair in first_pairs if matched_labels.issuperset(pair)]
    second_pairs = [
        (translations[source], translations[target])
        for source, target in second_pairs
        if source in translations and target in translations
    ]
    usages = _count_pair_usage(first_pairs, second_pairs)
    shared = [usage for usage in usages if all(usage.uses)]
    distinct = [usage for usage in usages if not all(usage.uses)]
    null_distribution = _sample_shared_pair_counts(first_pairs, second_pairs)
    extreme_count = int((null_distribution <= len(shared)).sum())
    return CultureComparison(
        cultures=cultures,
        compared=(len(first_pairs), len(second_pairs)),
        shared_pairs=len(shared),
        shared_by_chance=float(null_distribution.mean()),
        p_value=(1 + extreme_count) / (1 + PERMUTATION_COUNT),
        shared=tuple(shared[:MAX_REPORTED_PAIRS]),
        distinct=tuple(distinct[:MAX_REPORTED_PAIRS]),
        matches=tuple(matches),
    )


def _count_pair_usage(
    first_pairs: list[DomainPair], second_pairs: list[DomainPair]
) -> list[PairUsage]:
    """Return each distinct pair's counts and significance, the most common first."""
    first_counts, second_counts = Counter(first_pairs), Counter(second_pairs)
    totals = len(first_pairs), len(second_pairs)
    uses_by_pair = {
        pair: (first_counts[pair], second_counts[pair])
        for pair, _ in (first_counts + second_counts).most_common()
    }
    p_values = {
        pair: fisher_exact([uses, np.subtract(totals, uses)]).pvalue
        for pair, uses in uses_by_pair.items()
        if sum(uses) >= MIN_TESTED_USES
    }
    corrected_values = false_discovery_control(list(p_values.values())).tolist()
    q_values = dict(zip(p_values, corrected_values, strict=True))
    return [PairUsage(*pair, uses, q_values.get(pair)) for pair, uses in uses_by_pair.items()]


def _sample_shared_pair_counts(
    first_pairs: list[DomainPair], second_pairs: list[DomainPair]
) -> np.ndarray:
    """Return the number of shared pairs under each random permutation of the culture labels."""
    all_pairs = first_pairs + second_pairs
    id_by_pair = {pair: index for index, pair in enumerate(all_pairs)}
    pair_ids = np.array([id_by_pair[pair] for pair in all_pairs], int)
    total_uses = np.bincount(pair_ids)
    rng = np.random.default_rng(0)
    shared_counts = []
    for _ in range(PERMUTATION_COUNT):
        first_ids = rng.permutation(pair_ids)[: len(first_pairs)]
        first_uses = np.bincount(first_ids, minlength=len(total_uses))
        shared_counts.append(np.count_nonzero((first_uses > 0) & (first_uses < total_uses)))
    return np.array(shared_counts)
