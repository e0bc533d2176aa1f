"""Counts and rates over result rows, for the HTML report and the page's Detect tab."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import get_args

from trope.data.labels import SENTIMENTS
from trope.data.proportions import Proportion
from trope.data.rows import Row
from trope.data.verdicts import Verdict, get_verdict, is_detection, is_explained_detection

PROBABILITY_BINS = tuple(f"{lower} to {lower + 20}%" for lower in range(0, 100, 20))
CHART_SOURCE_COUNT = 5

Chart = dict[str, Proportion]
"""The bars by label, in display order."""


@dataclass
class VerdictSummary:
    """Counts that are accumulated one row at a time. Failed rows are in no rate.

    Attributes:
        verdict_counts: all rows, by verdict.
        metaphor_count: the detections that are or lean to a metaphor.
        probability_counts: the detections, by their bin in `PROBABILITY_BINS`.
        sentiment_counts: the detections that have a sentiment.
        source_counts: the metaphors, by the likeliest source of their explanation.
    """

    verdict_counts: Counter[Verdict] = field(default_factory=Counter)
    metaphor_count: int = 0
    probability_counts: Counter[str] = field(default_factory=Counter)
    sentiment_counts: Counter[str] = field(default_factory=Counter)
    source_counts: Counter[str] = field(default_factory=Counter)

    def add_row(self, row: Row) -> None:
        """Count `row`, which is a detection, reading, illustration or failure as a dict."""
        self.verdict_counts[get_verdict(row)] += 1
        if not is_detection(row):
            return
        bin_count = len(PROBABILITY_BINS)
        bin_index = min(int(row["metaphor_probability"] * bin_count), bin_count - 1)
        self.probability_counts[PROBABILITY_BINS[bin_index]] += 1
        if row.get("sentiment"):
            self.sentiment_counts[row["sentiment"]] += 1
        if row["metaphor"]:
            self.metaphor_count += 1
            if is_explained_detection(row) and row["source"]:
                self.source_counts[row["source"]] += 1

    @property
    def row_count(self) -> int:
        """The number of rows, with those that failed."""
        return self.verdict_counts.total()

    @property
    def scored_count(self) -> int:
        """The number of detections."""
        return self.probability_counts.total()

    @property
    def metaphor_rate(self) -> Proportion | None:
        """The metaphors among all detections, counting an uncertain one as it leans."""
        if not self.scored_count:
            return None
        return Proportion.from_counts(self.metaphor_count, self.scored_count)

    @property
    def confident_metaphor_rate(self) -> Proportion | None:
        """The metaphors among the detections that are not uncertain."""
        confident_count = self.scored_count - self.verdict_counts["uncertain"]
        if not confident_count:
            return None
        return Proportion.from_counts(self.verdict_counts["metaphor"], confident_count)

    def get_sentiment_rates(self) -> Chart:
        """Return each sentiment's proportion, or nothing if no detection has a sentiment."""
        return _create_chart(self.sentiment_counts, reversed(SENTIMENTS))

    def get_source_rates(self, source_count: int) -> Chart:
        """Return the `source_count` most frequent sources, as proportions of the metaphors."""
        ranked = sorted(self.source_counts.items(), key=lambda item: (-item[1], item[0]))
        return {
            source: Proportion.from_counts(count, self.metaphor_count)
            for source, count in ranked[:source_count]
        }

    def get_charts(self) -> dict[str, Chart]:
        """Return the charts that have data, by title."""
        verdicts = [verdict for verdict in get_args(Verdict) if self.verdict_counts[verdict]]
        charts = {
            "Verdict": _create_chart(self.verdict_counts, verdicts),
            "Probability of a metaphor": _create_chart(self.probability_counts, PROBABILITY_BINS),
            "Sentiment": self.get_sentiment_rates(),
            "Commonest sources": self.get_source_rates(CHART_SOURCE_COUNT),
        }
        return {title: chart for title, chart in charts.items() if chart}


def summarize_rows(rows: Iterable[Row]) -> VerdictSummary:
    """Count `rows`, for the `render_summary` macro in summary.html."""
    summary = VerdictSummary()
    for row in rows:
        summary.add_row(row)
    return summary


def _create_chart(counts: Counter, labels: Iterable[str]) -> Chart:
    total = counts.total()
    if not total:
        return {}
    return {label: Proportion.from_counts(counts[label], total) for label in labels}
