"""`trope.multimm`."""

from collections.abc import Sequence
from pathlib import Path

from trope import files
from trope.config import PRECISIONS, Chat
from trope.data.examples import read_examples
from trope.data.paths import PathInput
from trope.data.tables import TableSources
from trope.detection.features import fill_missing_text
from trope.errors import TropeError, require_choice, require_range
from trope.research.benchmarks.multimm import systems
from trope.research.benchmarks.multimm.experiments import DEFAULT_SYSTEM, ExperimentPlan
from trope.research.benchmarks.multimm.partitions import split_by_culture
from trope.research.benchmarks.multimm.results import Mistake, Results
from trope.research.benchmarks.multimm.runner import TrialRunner
from trope.research.benchmarks.saving import save_results

TABLES = (2, 3, 4)


def multimm(
    source: TableSources,
    output: PathInput | None = None,
    *,
    folds: int | None = None,
    fine_tune: bool = False,
    seeds: int = 3,
    tables: Sequence[int] = TABLES,
    text_encoders: Sequence[str] | None = None,
    image_encoders: Sequence[str] | None = None,
    pairs: Sequence[str] | None = None,
    chats: Sequence[Chat] = (),
    vision_chats: Sequence[Chat] = (),
    translators: Sequence[Chat] = (),
    translated_column: str | None = None,
    raw_text: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Results:
    """Run Tables 2 to 4 of the MultiMM paper, under our protocol and under the paper's.

    Args:
        source: MultiMM's release, or any labelled tables, in files or in memory.
        output: a new directory for `results.md` and `results.json`.
        folds: cross-validate with this many grouped folds, and ignore the data's own splits. By
            default there is one split: the data's own, or grouped tenths.
        fine_tune: add a row for each system under SEMD's head, with its encoders trained too.
        seeds: how many seeds to train on.
        tables: which of Tables 2, 3 and 4 to run.
        text_encoders: Table 2's text baselines. Giving any baseline replaces all of the paper's.
        image_encoders: its image baselines.
        pairs: its baselines with both, each as "TEXT_ENCODER+IMAGE_ENCODER".
        chats: chat models to ask zero-shot.
        vision_chats: served chat models to ask zero-shot, with the image.
        translators: for Table 4, one chat model, or two models: EN to CN, then CN to EN.
        translated_column: for Table 4, the column that holds each text's translation.
        raw_text: keep case, punctuation and layout under our protocol too.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Returns:
        The `cells` of the tables, each with its metrics or the reason that it did not run.

    Raises:
        TropeError: an argument or a table is invalid, or `output` exists.
    """
    require_range("seeds", seeds, 1, 20)
    require_choice("precision", precision, PRECISIONS)
    if folds is not None:
        require_range("folds", folds, 3, 20)
    for table in tables:
        require_choice("tables", table, TABLES)
    if any(pair.count("+") != 1 for pair in pairs or ()):
        raise TropeError("Each of `pairs` is two encoders. Write it as TEXT_ENCODER+IMAGE_ENCODER.")
    if len(translators) > 2:
        raise TropeError("There are two directions to translate in. Give one or two `translators`.")
    if text_encoders is None and image_encoders is None and pairs is None:
        text_encoders, image_encoders = [*systems.TEXT_ENCODERS], [*systems.IMAGE_ENCODERS]
        pairs = [*systems.PAIRS]
    if output is not None:
        files.require_output_available(Path(output))

    examples, notes = read_examples(source)
    plan = ExperimentPlan(
        splits_by_culture=split_by_culture(fill_missing_text(examples), folds, notes),
        text_encoders=text_encoders or (),
        image_encoders=image_encoders or (),
        pairs=pairs or (),
        chats=chats,
        vision_chats=vision_chats,
        translators={"CN": translators[0], "EN": translators[-1]} if translators else {},
        translated_column=translated_column,
        raw_text=raw_text,
        fine_tune=fine_tune,
        device=device,
        precision=precision,
    )
    if raw_text:
        notes.append("The text was raw under our protocol too.")
    trials = [trial for table in sorted(set(tables)) for trial in plan.iter_trials(table)]
    runner = TrialRunner(seeds)
    cells = runner.run_trials(trials)
    analysed = DEFAULT_SYSTEM if plan.has_images else f"{DEFAULT_SYSTEM}, text only"
    mistakes: list[Mistake] = []
    for trial in trials:
        if (trial.table, trial.name) == (2, analysed):
            mistakes += runner.iter_mistakes(trial)
    results = Results(seeds, tuple(notes), cells, analysed, tuple(mistakes), folds)
    if output is not None:
        save_results(Path(output), results)
    return results
