"""The counts that a finished job returns."""

import re
from collections import Counter
from dataclasses import dataclass, field

from trope.data.rows import Row
from trope.records import Record

MAX_CAUSES = 20


@dataclass
class Summary(Record):
    """The outcome of `trope.batch`.

    Attributes:
        rows: the number of output rows.
        computed: how many of them this run computed. The rest were duplicates, or had a result
            from an earlier run.
        causes: the number of failed rows for each error message, with file names removed.
    """

    rows: int = 0
    computed: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def failed(self) -> int:
        """The number of rows that have an `error`."""
        return self.causes.total()

    def count_result(self, result: Row) -> None:
        """Count the output row `result`, and the cause of its failure if it has an `error`."""
        self.rows += 1
        cause = result.get("error")
        if not cause:
            return
        if result.get("image"):
            cause = cause.replace(result["image"], "The file")
        cause = re.sub(r"has [\d,]+ characters", "has too many characters", cause)
        if cause not in self.causes and len(self.causes) >= MAX_CAUSES:
            cause = "Other causes."
        self.causes[cause] += 1
