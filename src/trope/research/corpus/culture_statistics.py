"""Counts one culture's annotations: MultiMM's Table 1 and Figures 3 to 5."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2_contingency

from trope.data.labels import SENTIMENTS
from trope.reading.words import FUNCTION_WORDS
from trope.research.corpus.tokenization import split_words

MAX_REPORTED_SOURCES = 20
MAX_CLOUD_WORDS = 60
STOP_WORDS = frozenset((*FUNCTION_WORDS, "的"))


class AnnotatedRow(NamedTuple):
    """A row's text and labels. `sentiment` indexes `SENTIMENTS`, or is negative if unknown."""

    text: str
    metaphor: int
    sentiment: int
    source: str
    target: str
    split: str | None


@dataclass(frozen=True, kw_only=True)
class CultureStatistics:
    """The counts of one culture's rows.

    Attributes:
        culture: The culture's name.
        rows: The number of rows.
        metaphorical: The number of metaphorical rows.
        literal: The number of literal rows.
        words: The number of words in all texts.
        characters: The number of letters, digits and Chinese characters in all texts.
        splits: The number of rows in each split.
        distinct_sources: The number of distinct source domains.
        sources: The counts of the most frequent source domains.
        sentiment: The count of each sentiment, for "metaphorical" and "literal" rows.
        sentiment_p_value: The chi-squared test of those two distributions being equal.
        clouds: The counts of the most frequent words in source domains, for each sentiment.
    """

    culture: str
    rows: int
    metaphorical: int
    literal: int
    words: int
    characters: int
    splits: dict[str, int]
    distinct_sources: int
    sources: dict[str, int]
    sentiment: dict[str, dict[str, int]]
    sentiment_p_value: float | None
    clouds: dict[str, dict[str, int]]


def compute_culture_statistics(culture: str, rows: Sequence[AnnotatedRow]) -> CultureStatistics:
    """Count the `rows` of the culture named `culture`."""
    metaphorical_rows = [row for row in rows if row.metaphor]
    literal_rows = [row for row in rows if not row.metaphor]
    source_counts = Counter(row.source for row in metaphorical_rows if row.source)
    sentiment_counts = {
        "metaphorical": _count_sentiments(metaphorical_rows),
        "literal": _count_sentiments(literal_rows),
    }
    return CultureStatistics(
        culture=culture,
        rows=len(rows),
        metaphorical=len(metaphorical_rows),
        literal=len(literal_rows),
        words=sum(_count_words(row.text) for row in rows),
        characters=sum(sum(map(str.isalnum, row.text)) for row in rows),
        splits=dict(Counter(row.split for row in rows if row.split)),
        distinct_sources=len(source_counts),
        sources=dict(source_counts.most_common(MAX_REPORTED_SOURCES)),
        sentiment={
            row_type: counts
            for row_type, counts in sentiment_counts.items()
            if any(counts.values())
        },
        sentiment_p_value=_compute_independence_p_value(sentiment_counts.values()),
        clouds=_build_word_clouds(metaphorical_rows),
    )


def _count_words(text: str) -> int:
    # Transcribers often join two words with punctuation and no space.
    return len(split_words(re.sub(r"[.,;!?](?=[^\W\d])", " ", text)))


def _count_sentiments(rows: Sequence[AnnotatedRow]) -> dict[str, int]:
    counts = Counter(row.sentiment for row in rows)
    return {sentiment: counts[index] for index, sentiment in enumerate(SENTIMENTS)}


def _compute_independence_p_value(distributions: Iterable[dict[str, int]]) -> float | None:
    """Return the chi-squared test's p-value, or None if the counts allow no comparison."""
    contingency_table = np.array([list(counts.values()) for counts in distributions])
    is_observed = contingency_table.any(axis=0)
    if is_observed.sum() < 2 or not contingency_table.any(axis=1).all():
        return None
    return float(chi2_contingency(contingency_table[:, is_observed]).pvalue)


def _build_word_clouds(rows: Sequence[AnnotatedRow]) -> dict[str, dict[str, int]]:
    """Return word counts for each sentiment, or under "all" if no row has a sentiment."""
    clouds: dict[str, dict[str, int]] = {}
    for index, sentiment in enumerate(SENTIMENTS):
        word_counts = _count_source_words(row for row in rows if row.sentiment == index)
        if word_counts:
            clouds[sentiment] = word_counts
    return clouds or {"all": _count_source_words(rows)}


def _count_source_words(rows: Iterable[AnnotatedRow]) -> dict[str, int]:
    word_counts: Counter[str] = Counter()
    for row in rows:
        word_counts.update(word for word in split_words(row.source) if word not in STOP_WORDS)
    return dict(word_counts.most_common(MAX_CLOUD_WORDS))
