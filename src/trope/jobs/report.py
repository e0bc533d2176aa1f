"""What a job's HTML report needs to know besides the result rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trope.data import writers
from trope.data.images import get_image_name
from trope.data.paths import format_names
from trope.data.report.grouping import Grouping, group_cells, list_directory_names
from trope.data.report.options import ReportOptions
from trope.data.rows import normalize_column_name
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.files import compute_fingerprint

DIRECTORY_COLUMN = "directory"
"""As `by`, it selects the images' directories, unless the input has a column of this name."""


def plan_report(
    command: str,
    output: Path | None,
    title: str | None,
    by: str | None,
    arguments: Mapping[str, Any],
) -> "JobReport | None":
    """Validate the settings of a report. No input is read and no model is loaded.

    Args:
        command: "detect", "explain" or "illustrate".
        output: the `output` of `trope.batch`.
        title: the report's title.
        by: the column to compare.
        arguments: the command-specific arguments that are not None.

    Returns:
        None if `output` is not an HTML report.

    Raises:
        TropeError: `title` or `by` does not apply to `command` or `output`.
    """
    if by is not None and command != "detect":
        raise TropeError(f"`by` does not apply to {command}. Remove it.")
    if output is None or not writers.is_report_path(output):
        for name, value in (("by", by), ("title", title)):
            if value is not None:
                raise TropeError(
                    f"`{name}` is a setting of the report. Give an `output` that ends in .html."
                )
        return None
    if command != "detect":
        return JobReport(ReportOptions(title=title))
    from trope.detection.api import get_detector
    from trope.detection.method_note import describe_detector

    detector = get_detector(
        arguments.get("detector"),
        arguments.get("device", "auto"),
        arguments.get("precision", "auto"),
    )
    method = describe_detector(detector, arguments.get("ocr", True))
    compares_sources = by is not None and detector.can_explain
    return JobReport(ReportOptions(title=title, method=method), by, compares_sources)


@dataclass
class JobReport:
    """Completes a report's options from a job's entries, which are listed before any model runs.

    Attributes:
        options: complete once `inspect_entries` has yielded the last entry.
        by: the input column whose values are compared, or `DIRECTORY_COLUMN`.
        compares_sources: whether the rows should be explained, so that they have sources.
    """

    options: ReportOptions
    by: str | None = None
    compares_sources: bool = False

    def get_fingerprint(self) -> str:
        """Return a hash of the settings that are no part of the task's fingerprint."""
        return compute_fingerprint(self.options.title, self.by)

    def inspect_entries(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Yield `entries`, and collect their groups and whether OCR will read them.

        Raises:
            TropeError: no entry has a value for `by`.
        """
        collector = None if self.by is None else _GroupCollector(self.by)
        ocr_row_indices = set()
        for index, entry in enumerate(entries):
            if collector:
                collector.add_entry(entry)
            if entry.image is not None and entry.text is None:
                ocr_row_indices.add(index)
            yield entry
        grouping = collector.create_grouping() if collector else None
        self.options = replace(self.options, by=grouping, ocr_row_indices=ocr_row_indices)


class _GroupCollector:
    """Collects each entry's cell in the column `by`, and the path of its image."""

    def __init__(self, by: str) -> None:
        self._by = by
        self._name = normalize_column_name(by)
        self._names_by_title: dict[str, str] = {}
        self._cells: list[object] = []
        self._image_paths: list[str | None] = []

    def add_entry(self, entry: Entry) -> None:
        cell = None
        for title in entry.cells:
            if title not in self._names_by_title:
                self._names_by_title[title] = normalize_column_name(title)
            if self._names_by_title[title] == self._name:
                cell = entry.cells[title]
        self._cells.append(entry.cells.get(self._by, cell))
        self._image_paths.append(get_image_name(entry.image))

    def create_grouping(self) -> Grouping:
        titles = [title for title, name in self._names_by_title.items() if name == self._name]
        if titles:
            grouping = group_cells(self._by if self._by in titles else titles[0], self._cells)
        elif self._name == DIRECTORY_COLUMN:
            grouping = group_cells(DIRECTORY_COLUMN, list_directory_names(self._image_paths))
        else:
            raise self._create_missing_column_error()
        if not any(grouping.row_labels):
            raise TropeError(f"No row has a value for {self._by!r}. Give `by` another column.")
        return grouping

    def _create_missing_column_error(self) -> TropeError:
        titles = [repr(title) for title in self._names_by_title]
        if titles:
            fix = f"Give `by` one of {format_names(titles)}."
        else:
            fix = f'Give a table, or compare subdirectories with `by="{DIRECTORY_COLUMN}"`.'
        return TropeError(f"The input has no column {self._by!r} to compare. {fix}")
