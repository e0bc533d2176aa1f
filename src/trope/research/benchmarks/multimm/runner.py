"""Running trials, and collecting their metrics and mistakes."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from trope import progress
from trope.data.examples import Example
from trope.data.images import get_image_name
from trope.detection.arrays import Predictions
from trope.detection.metrics import evaluate_predictions
from trope.errors import TropeError
from trope.research.benchmarks.multimm.experiments import Trial
from trope.research.benchmarks.multimm.partitions import Split
from trope.research.benchmarks.multimm.results import (
    CLASSES,
    Cell,
    CellKey,
    Mistake,
    get_published_figures,
)
from trope.research.benchmarks.multimm.systems import System, TrainedSystem, ZeroShotSystem

MAX_MISTAKE_COUNT = 10


class TrialRunner:
    """Runs each distinct system once on each column, whichever tables and protocols show it."""

    def __init__(self, seed_count: int) -> None:
        self._seed_count = seed_count
        self._runs: dict[tuple[str, str], list[Predictions]] = {}

    def run_trials(self, trials: Sequence[Trial]) -> tuple[Cell, ...]:
        """Return the trials' cells, and the rest of the paper's."""
        cells: dict[CellKey, Cell] = {}
        for trial in progress.track_progress("Experiments", trials):
            cells |= {cell.key: cell for cell in self._run_trial(trial)}
        columns_run = {(trial.table, trial.column) for trial in trials}
        for key, figures in get_published_figures().items():
            table, _, column, _ = key
            was_run = (table, column) in columns_run
            reason = "A published figure only." if was_run else "Not in this run."
            cells.setdefault(key, Cell(*key, figures, None, reason))
        return tuple(sorted(cells.values(), key=lambda cell: (cell.table, cell.task, cell.column)))

    def iter_mistakes(self, trial: Trial) -> Iterator[Mistake]:
        """Yield the most confident mistakes of a trial's first seed, if it ran."""
        runs = self._runs.get((repr(trial.system), trial.column))
        if not runs or isinstance(trial.splits, TropeError):
            return
        examples = _list_test_examples(trial.splits)
        metaphor = np.column_stack([1 - runs[0].metaphor, runs[0].metaphor])
        for task, probabilities in (("metaphor", metaphor), ("sentiment", runs[0].sentiment)):
            if probabilities is None:
                continue
            labels = np.array([getattr(example, task) for example in examples])
            predictions, confidences = probabilities.argmax(1), probabilities.max(1)
            rows = np.flatnonzero((predictions != labels) & (labels >= 0))
            for row in rows[np.argsort(-confidences[rows])][:MAX_MISTAKE_COUNT]:
                yield Mistake(
                    culture=trial.column,
                    task=task,
                    image=get_image_name(examples[row].image),
                    text=examples[row].text or "",
                    truth=CLASSES[task][labels[row]],
                    predicted=CLASSES[task][predictions[row]],
                    confidence=float(confidences[row]),
                )

    def _run_trial(self, trial: Trial) -> Iterator[Cell]:
        system = trial.system
        paper_system = system.to_paper_protocol() if isinstance(system, TrainedSystem) else system
        try:
            if isinstance(trial.splits, TropeError):
                raise trial.splits
            examples = _list_test_examples(trial.splits)
            ours, paper_protocol = (
                evaluate_predictions(
                    examples, self._get_runs(s, trial.column, trial.splits)
                ).get_tasks()
                for s in (system, paper_system)
            )
            reason = "The data has no sentiment."
        except TropeError as error:
            ours, paper_protocol, reason = {}, {}, str(error)
        for task in CLASSES if trial.table == 2 else ["metaphor"]:
            figures = get_published_figures().get(
                (trial.table, task, trial.column, trial.name.removesuffix(", fine-tuned"))
            )
            yield Cell(
                trial.table,
                task,
                trial.column,
                trial.name,
                paper=figures,
                ours=ours.get(task),
                not_run=None if task in ours else reason,
                paper_protocol=paper_protocol.get(task),
            )

    def _get_runs(self, system: System, column: str, splits: list[Split]) -> list[Predictions]:
        """Return each seed's predictions for the test rows of all the splits."""
        key = (repr(system), column)
        if key not in self._runs:
            system = copy(system)  # the copy holds any model that is loaded, and frees it after
            seeds = range(1 if isinstance(system, ZeroShotSystem) else self._seed_count)
            self._runs[key] = [
                concatenate_predictions([system.predict(split, seed) for split in splits])
                for seed in seeds
            ]
        return self._runs[key]


def concatenate_predictions(parts: Sequence[Predictions]) -> Predictions:
    sentiments = [part.sentiment for part in parts if part.sentiment is not None]
    sentiment = np.concatenate(sentiments) if len(sentiments) == len(parts) else None
    return Predictions(np.concatenate([part.metaphor for part in parts]), sentiment)


def _list_test_examples(splits: list[Split]) -> list[Example]:
    return [example for split in splits for example in split.test]
