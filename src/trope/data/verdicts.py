"""The verdict of a result row, which may be a detection, a reading or a failure."""

from typing import Literal

from trope.data.rows import Row

Verdict = Literal["metaphor", "uncertain", "literal", "failed"]


def is_detection(row: Row) -> bool:
    """Return whether a detector scored `row`."""
    return not row.get("error") and isinstance(row.get("metaphor_probability"), int | float)


def is_explained_detection(row: Row) -> bool:
    """Return whether the `source` and `target` of `row` are a detector's, and not the input's."""
    return is_detection(row) and isinstance(row.get("picture_weight"), float)


def get_verdict(row: Row) -> Verdict:
    """Return the verdict under which `row` is shown and counted."""
    if row.get("error"):
        return "failed"
    if not is_detection(row):
        return "literal" if row.get("literal") else "metaphor"
    if row.get("uncertain") is True:
        return "uncertain"
    return "metaphor" if row["metaphor"] else "literal"
