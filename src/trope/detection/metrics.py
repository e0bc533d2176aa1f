"""Classification metrics with bootstrap intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from trope.data.examples import Example
from trope.data.rows import normalize_column_name
from trope.detection.arrays import Predictions
from trope.detection.record import THRESHOLD
from trope.errors import TropeError
from trope.records import Record

RESAMPLE_COUNT = 1000
MAX_CHUNK_ELEMENTS = 100_000  # a chunk of resamples fits the CPU's cache
MAX_GROUP_COUNT = 50
CALIBRATION_BIN_COUNT = 10
METRIC_NAMES = {
    "accuracy": "accuracy",
    "macro_precision": "macro precision",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "roc_auc": "ROC AUC",
    "calibration_error": "calibration error",
}

MetricSamples = dict[str, np.ndarray]
"""Each metric's value in each resample, by its name."""


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """One task's metrics, each from 0 to 1.

    Macro averages are over the classes that occur among the labels or the predictions.

    Attributes:
        rows: how many rows were scored.
        roc_auc: for the metaphor task, if both classes occur.
        calibration_error: for the metaphor task, the expected gap between probability and rate,
            over ten bins.
        intervals: the 95% bootstrap interval of each metric.
        confusion: counts by label, then by prediction: literal, metaphor; or negative, neutral,
            positive.
    """

    rows: int
    accuracy: float
    macro_precision: float
    macro_f1: float
    weighted_f1: float
    roc_auc: float | None = None
    calibration_error: float | None = None
    intervals: dict[str, tuple[float, float]]
    confusion: tuple[tuple[int, ...], ...]

    def format_metrics(self) -> dict[str, str]:
        """Return each metric that was computed, in percent with its interval, by field name."""
        texts = {}
        for name in filter(self.intervals.__contains__, METRIC_NAMES):
            low, high = self.intervals[name]
            texts[name] = f"{100 * getattr(self, name):.1f} ({100 * low:.1f} to {100 * high:.1f})"
        return texts


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    """A detector's scores on labelled rows.

    Attributes:
        metaphor: the metaphor task's `accuracy`, `macro_precision`, `macro_f1`, `weighted_f1`,
            `roc_auc` and `calibration_error`, with `rows`, `intervals` and `confusion`.
        sentiment: likewise, or None if the rows or the detector have no sentiment.
        by: an `Evaluation` for each value of the column that `by` named.
        notes: how the rows were read, split and scored.
    """

    metaphor: Metrics
    sentiment: Metrics | None
    by: "dict[str, Evaluation]" = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def get_tasks(self) -> dict[str, Metrics]:
        """Return the metrics of each task that was scored, by its name."""
        tasks = {"metaphor": self.metaphor, "sentiment": self.sentiment}
        return {task: metrics for task, metrics in tasks.items() if metrics}


def resolve_group_column(by: str | None, examples: Sequence[Example]) -> str | None:
    """Return the normalised name of the column `by`, which must exist and have few values."""
    if by is None:
        return None
    column = normalize_column_name(by)
    values = {example.cells.get(column) for example in examples}
    if values == {None}:
        raise TropeError(f"There is no column {by!r}. Give `by` one that the table has.")
    if len(values) > MAX_GROUP_COUNT:
        raise TropeError(f"{by!r} has over {MAX_GROUP_COUNT} values. Give `by` a column of groups.")
    return column


def evaluate_predictions(
    examples: Sequence[Example], runs: Sequence[Predictions], by: str | None = None
) -> Evaluation:
    """Score the predictions of one or more runs. Each metric is the mean over the runs."""
    metaphor_labels = np.array([example.metaphor for example in examples])
    sentiment_labels = np.array([example.sentiment for example in examples])
    metaphor = np.array([np.column_stack([1 - run.metaphor, run.metaphor]) for run in runs])
    sentiment = np.array([run.sentiment for run in runs if run.sentiment is not None])

    def evaluate_rows(rows: np.ndarray, subsets: dict[str, Evaluation]) -> Evaluation:
        labeled = rows & (sentiment_labels >= 0)
        sentiment_metrics = None
        if len(sentiment) and labeled.any():
            sentiment_metrics = compute_metrics(sentiment_labels[labeled], sentiment[:, labeled])
        metaphor_metrics = compute_metrics(metaphor_labels[rows], metaphor[:, rows])
        return Evaluation(metaphor=metaphor_metrics, sentiment=sentiment_metrics, by=subsets)

    subsets = {}
    if by:
        values = np.array([example.cells.get(by, "") for example in examples])
        subsets = {
            value: evaluate_rows(values == value, {}) for value in np.unique(values).tolist()
        }
    return evaluate_rows(np.ones(len(examples), bool), subsets)


def compute_metrics(labels: np.ndarray, probabilities: np.ndarray) -> Metrics:
    """Compute every metric from `probabilities`, whose axes are (run, row, class)."""
    class_count = probabilities.shape[2]
    is_binary = class_count == 2
    predictions = probabilities[..., 1] >= THRESHOLD if is_binary else probabilities.argmax(2)
    confusion_indices = labels * class_count + predictions

    def count_confusions(weights: np.ndarray, run: int) -> np.ndarray:
        counts = _sum_by_group(weights, confusion_indices[run], class_count**2)
        return counts.reshape(-1, class_count, class_count)

    def compute_values(weights: np.ndarray) -> MetricSamples:
        runs = []
        for run in range(len(probabilities)):
            runs.append(_compute_confusion_metrics(count_confusions(weights, run)))
            if is_binary:
                runs[-1] |= _compute_probability_metrics(weights, labels, probabilities[run, :, 1])
        return {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}

    unit_weights = np.ones((1, len(labels)))
    resamples = list(map(compute_values, _iter_resample_weights(len(labels))))
    values, intervals = {}, {}
    for name, (value,) in compute_values(unit_weights).items():
        if np.isnan(value):
            continue
        values[name] = float(value)
        samples = np.concatenate([chunk[name] for chunk in resamples])
        low, high = np.nanpercentile(samples, [2.5, 97.5]).tolist()
        intervals[name] = (low, high)
    confusion = tuple(map(tuple, count_confusions(unit_weights, 0)[0].astype(int).tolist()))
    return Metrics(rows=len(labels), intervals=intervals, confusion=confusion, **values)


def _iter_resample_weights(row_count: int) -> Iterator[np.ndarray]:
    """Yield how often each row occurs in each bootstrap resample, in chunks of (resample, row)."""
    rng = np.random.default_rng(0)
    chunk_size = max(1, MAX_CHUNK_ELEMENTS // row_count)
    for start in range(0, RESAMPLE_COUNT, chunk_size):
        rows = rng.integers(row_count, size=(min(chunk_size, RESAMPLE_COUNT - start), row_count))
        yield _sum_by_group(np.ones(rows.shape), rows, row_count)


def _sum_by_group(values: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    """Reduce (resample, row) to (resample, group). `groups` broadcasts against `values`."""
    indices = groups + group_count * np.arange(len(values))[:, None]
    sums = np.bincount(indices.ravel(), values.ravel(), len(values) * group_count)
    return sums.reshape(len(values), group_count)


def _compute_confusion_metrics(confusions: np.ndarray) -> MetricSamples:
    correct_counts = confusions.diagonal(0, 1, 2)
    label_counts = confusions.sum(2)
    prediction_counts = confusions.sum(1)
    precision = correct_counts / prediction_counts.clip(1)
    f1 = 2 * correct_counts / (label_counts + prediction_counts).clip(1)
    class_counts = (label_counts + prediction_counts > 0).sum(1)
    return {
        "accuracy": correct_counts.sum(1) / label_counts.sum(1),
        "macro_precision": precision.sum(1) / class_counts,
        "macro_f1": f1.sum(1) / class_counts,
        "weighted_f1": (f1 * label_counts).sum(1) / label_counts.sum(1),
    }


def _compute_probability_metrics(
    weights: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
) -> MetricSamples:
    """The ROC AUC is NaN for a resample with only one class."""
    bins = (probabilities * CALIBRATION_BIN_COUNT).astype(int).clip(0, CALIBRATION_BIN_COUNT - 1)
    gaps = _sum_by_group(weights * (probabilities - labels), bins, CALIBRATION_BIN_COUNT)

    thresholds, ranks = np.unique(probabilities, return_inverse=True)
    positives = _sum_by_group(weights * labels, ranks, len(thresholds))
    negatives = _sum_by_group(weights * (1 - labels), ranks, len(thresholds))
    lower_negatives = negatives.cumsum(1) - negatives / 2  # a tie counts as half
    with np.errstate(invalid="ignore"):
        roc_auc = (positives * lower_negatives).sum(1) / (positives.sum(1) * negatives.sum(1))
    return {"calibration_error": np.abs(gaps).sum(1) / len(labels), "roc_auc": roc_auc}
