"""`trope.evaluate`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from trope.data import writers
from trope.data.examples import Example, read_examples
from trope.data.images import get_image_name
from trope.data.labels import SENTIMENTS
from trope.data.paths import PathInput
from trope.data.report.options import ReportOptions
from trope.data.rows import Row
from trope.data.tables import TableSources, list_sources
from trope.detection.api import DetectorInput, get_detector
from trope.detection.arrays import Predictions
from trope.detection.features import fill_missing_text
from trope.detection.method_note import describe_detector
from trope.detection.metrics import Evaluation, evaluate_predictions, resolve_group_column
from trope.detection.predictor import Predictor
from trope.detection.training import hash_identity_keys
from trope.records import as_dict


def evaluate(
    table: TableSources,
    output: PathInput | None = None,
    *,
    detector: DetectorInput = None,
    by: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Evaluation:
    """Score a detector on labelled advertisements.

    Args:
        table: labelled tables, in files or in memory, or a directory of them. If they name splits,
            only the test rows are scored, or else the validation rows.
        output: a file for each row's prediction.
        detector: a `Detector`, or a directory that `train` wrote. By default, the one that comes
            with trope.
        by: also score each value of this column separately.
        overwrite: replace `output` if it exists.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Raises:
        TropeError: a table, a label or the detector is invalid, or `output` cannot be written.
    """
    sources = list_sources(table)
    if output is not None:
        writers.require_writable(Path(output), sources, overwrite)
    detector = get_detector(detector, device, precision)
    predictor = detector.predictor
    examples, notes = read_examples(sources)
    for split in ("test", "validation"):
        selected = [example for example in examples if example.split == split]
        if 0 < len(selected) < len(examples):
            examples = selected
            notes.append(f"Only the {split} rows are scored.")
    by = resolve_group_column(by, examples)
    examples = fill_missing_text(examples)
    training_hashes = set(predictor.state.tensors["seen"].tolist())
    seen_count = sum(not training_hashes.isdisjoint(hash_identity_keys(e)) for e in examples)
    if seen_count:
        notes.append(
            f"The detector was trained on the image or text of {seen_count:,} of these"
            f" {len(examples):,} rows, which inflates its scores."
        )
    predictions = predictor.predict_examples(examples)
    if output is not None:
        rows = list(_iter_prediction_rows(predictor, examples, predictions))
        report = ReportOptions(method=describe_detector(detector))
        writers.save_table(Path(output), rows, overwrite, report=report)
    return replace(evaluate_predictions(examples, [predictions], by), notes=tuple(notes))


def _iter_prediction_rows(
    predictor: Predictor, examples: Sequence[Example], predictions: Predictions
) -> Iterator[Row]:
    for row, example in enumerate(examples):
        name, has_image = get_image_name(example.image), example.image is not None
        detection = predictor.create_detection(
            predictions, row, name, example.page, example.text or "", has_image
        )
        yield as_dict(detection) | {
            "true_metaphor": bool(example.metaphor),
            "true_sentiment": SENTIMENTS[example.sentiment] if example.sentiment >= 0 else None,
        }
