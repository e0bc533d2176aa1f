"""The summary of each group that a report compares."""

from trope.data.report.grouping import Grouping
from trope.data.rows import Row
from trope.data.summary import VerdictSummary


class Comparison:
    """A summary for each of the largest groups, one for the rest, and one for rows in no group.

    Args:
        grouping: the group of each row.
    """

    def __init__(self, grouping: Grouping) -> None:
        self.grouping = grouping
        compared_labels = grouping.select_compared_labels()
        self._summaries = {label: VerdictSummary() for label in compared_labels}
        self._pooled_group_count = len(grouping.list_labels()) - len(compared_labels)
        self._pooled = VerdictSummary()
        self._ungrouped = VerdictSummary()

    def add_row(self, row: Row, label: str | None) -> None:
        """Count `row` in the group `label`, which is None for a row without a value."""
        summary = self._summaries.get(label, self._pooled) if label else self._ungrouped
        summary.add_row(row)

    def list_summaries(self) -> list[tuple[str, VerdictSummary]]:
        """Return the heading and the summary of each table row that is not empty."""
        summaries = [
            *self._summaries.items(),
            (f"({self._pooled_group_count:,} more, pooled)", self._pooled),
            (f"(no {self.grouping.name})", self._ungrouped),
        ]
        return [(heading, summary) for heading, summary in summaries if summary.row_count]
