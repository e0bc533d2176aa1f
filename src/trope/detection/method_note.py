"""A detector's description for the HTML report, with the scores and licence of its model card.

The card is where every release has stored them, so the description also works for old detectors.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trope.data.proportions import Proportion, compute_wilson_interval
from trope.data.report.options import MethodNote
from trope.detection.record import THRESHOLD

if TYPE_CHECKING:
    from trope.detection.detector import Detector
    from trope.detection.storage import Metadata

LANGUAGE_NAMES = {"en": "English", "zh": "Chinese", "cn": "Chinese"}
TASK_NAMES = {"metaphor": "Metaphor or literal", "sentiment": "Sentiment"}
OTHER_ACCURACY_NAMES = {
    "Accuracy of the uncertain verdicts": "Verdicts marked uncertain",
    "Accuracy of the other verdicts": "Verdicts not marked uncertain",
    "Negative predictions that are correct": "Sentiments given as negative",
}
_SCORE_LABEL = re.compile(r"(?P<subset>\w+)(?P<is_image_alone>, image alone)?: (?P<task>\w+)")
_SCORE = re.compile(r"(\d+\.\d) \((\d+\.\d) to (\d+\.\d)\)")
_TRAINING_ROW_COUNT = re.compile(r"^\| training rows \| (\d+) \|", re.MULTILINE)
_LICENCE = re.compile(r"\blicen[cs]e", re.IGNORECASE)

TableRow = dict[str, str]
"""A row of one of the card's tables, by column title. The title of its label is empty."""


def describe_detector(detector: "Detector", ocr: bool = True) -> MethodNote:
    """Return what a report says of a detector. Scores that its card lacks are left out.

    Args:
        detector: the detector that gave the verdicts.
        ocr: whether OCR was on. If not, the scores on images alone are used, if the card has any.
    """
    state = detector.predictor.state
    metadata, card = state.metadata, state.model_card
    table_rows = list(_iter_table_rows(card))
    accuracies = _read_task_accuracies(table_rows, is_image_alone=not ocr)
    accuracies = accuracies or _read_task_accuracies(table_rows, is_image_alone=False)
    training_row_count = _TRAINING_ROW_COUNT.search(card)
    margin = metadata.uncertainty_margin
    return MethodNote(
        encoders=tuple(Path(spec.model).name for spec in metadata.recipe.encoders.values()),
        training_row_count=int(training_row_count[1]) if training_row_count else None,
        uncertain_range=(THRESHOLD - margin, THRESHOLD + margin),
        has_text_classifier=metadata.text_classifier is not None,
        accuracies=accuracies | _read_other_accuracies(table_rows),
        source_accuracies=_get_source_accuracies(metadata),
        licence=_read_licence(card),
    )


def _split_paragraphs(card: str) -> list[str]:
    return re.split(r"\n\s*\n", card.strip())


def _iter_table_rows(card: str) -> Iterator[TableRow]:
    for paragraph in _split_paragraphs(card):
        lines = [line.split("|")[1:-1] for line in paragraph.splitlines() if line.startswith("|")]
        for cells in lines[2:]:
            yield dict(zip(map(str.strip, lines[0]), map(str.strip, cells), strict=False))


def _read_task_accuracies(rows: list[TableRow], is_image_alone: bool) -> dict[str, Proportion]:
    """Read the rows that `format_metrics_table` wrote, such as "EN: metaphor"."""
    accuracies = {}
    for row in rows:
        label = _SCORE_LABEL.fullmatch(row.get("", ""))
        score = _SCORE.fullmatch(row.get("accuracy", ""))
        if not (label and score and row.get("rows", "").isdecimal()):
            continue
        if bool(label["is_image_alone"]) == is_image_alone:
            task = TASK_NAMES.get(label["task"], label["task"])
            value, low, high = (float(percent) / 100 for percent in score.groups())
            name = _append_language(task, label["subset"])
            accuracies[name] = Proportion(value, (low, high), int(row["rows"]))
    return dict(sorted(accuracies.items()))


def _read_other_accuracies(rows: list[TableRow]) -> dict[str, Proportion]:
    """Read how reliable the uncertain, the other and the negative verdicts are."""
    accuracies = {}
    for row in rows:
        name = OTHER_ACCURACY_NAMES.get(row.get("", ""))
        if name and re.fullmatch(r"\d+\.\d", row.get("percent", "")):
            value, row_count = float(row["percent"]) / 100, int(row["rows"])
            interval = compute_wilson_interval(value, row_count)
            accuracies[name] = Proportion(value, interval, row_count)
    return accuracies


def _get_source_accuracies(metadata: "Metadata") -> dict[str, Proportion]:
    accuracies = {}
    for key, vocabulary in metadata.namers.items():
        role, language = key.split(".")
        if role == "source" and vocabulary.names and vocabulary.named:
            name = _append_language("Exact word for the source", language)
            accuracies[name] = Proportion.from_counts(vocabulary.right, vocabulary.named)
    return accuracies


def _append_language(name: str, code: str) -> str:
    language = LANGUAGE_NAMES.get(code.lower())
    return f"{name}, {language}" if language else name


def _read_licence(card: str) -> str:
    paragraphs = [text for text in _split_paragraphs(card) if _LICENCE.search(text)]
    return " ".join(" ".join(paragraphs).replace("**", "").split())
