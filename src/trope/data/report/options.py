"""What a report shows besides its rows."""

from collections.abc import Container
from dataclasses import dataclass

from trope.data.proportions import Proportion
from trope.data.report.grouping import Grouping


@dataclass(frozen=True, kw_only=True)
class MethodNote:
    """The detector that gave a report's verdicts.

    Attributes:
        encoders: the names of its pretrained models, without local directories.
        training_row_count: the number of labelled rows on which it was trained, if known.
        uncertain_range: the probabilities between which a verdict on an image is uncertain.
        has_text_classifier: whether a separate model scores the rows that have no image.
        accuracies: its accuracy on held-out rows, by task. Empty if none is stored.
        source_accuracies: likewise, for naming the source.
        licence: the terms that are stored with it, or an empty string.
    """

    encoders: tuple[str, ...]
    training_row_count: int | None
    uncertain_range: tuple[float, float]
    has_text_classifier: bool
    accuracies: dict[str, Proportion]
    source_accuracies: dict[str, Proportion]
    licence: str

    def get_accuracies(self, has_sources: bool) -> dict[str, Proportion]:
        """Return the accuracies that matter to a report, given whether it `has_sources`."""
        return self.accuracies | self.source_accuracies if has_sources else self.accuracies


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """The settings of `write_report`.

    Attributes:
        title: by default, the file's stem.
        by: the groups to compare.
        method: the detector, if the rows are detections.
        ocr_row_indices: the rows whose text was read by OCR, from 0.
    """

    title: str | None = None
    by: Grouping | None = None
    method: MethodNote | None = None
    ocr_row_indices: Container[int] = ()
