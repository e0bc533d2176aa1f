"""The benchmark's results, with the paper's figures beside them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from trope.data.labels import SENTIMENTS
from trope.data.markdown import escape_markdown, format_table
from trope.detection.metrics import METRIC_NAMES, Metrics
from trope.records import Record

TITLES = {
    2: "Table 2: systems",
    3: "Table 3: fusion and sentiment",
    4: "Table 4: translation, and the other culture",
}
SHOWN_METRICS = ("macro_f1", "weighted_f1", "accuracy", "macro_precision")
PAPER_F1 = {"metaphor": "macro_f1", "sentiment": "weighted_f1"}
"""The paper calls both macro F1, but its sentiment figures only fit weighted F1."""
CLASSES = {"metaphor": ("literal", "metaphor"), "sentiment": SENTIMENTS}
CellKey = tuple[int, str, str, str]
"""Table, task, column and system."""


@dataclass(frozen=True)
class Cell:
    """One system's result on one task, in one column of one table.

    Attributes:
        paper: the published figures in percent, under the paper's names.
        ours: the metrics under our protocol: normalised text, and predicted sentiment.
        not_run: why `ours` is None.
        paper_protocol: the metrics on the same rows with raw text, and with gold sentiment for a
            system that takes sentiment as an input.
    """

    table: int
    task: str
    column: str
    system: str
    paper: dict[str, float] | None
    ours: Metrics | None
    not_run: str | None
    paper_protocol: Metrics | None = None

    @property
    def key(self) -> CellKey:
        return self.table, self.task, self.column, self.system


@dataclass(frozen=True)
class Mistake:
    """A test row that was predicted wrongly. `truth` is its label."""

    culture: str
    task: str
    image: str | None
    text: str
    truth: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Results(Record):
    """The content of `results.json`. `analysed` is the system whose `mistakes` are listed."""

    seeds: int
    notes: tuple[str, ...]
    cells: tuple[Cell, ...]
    analysed: str
    mistakes: tuple[Mistake, ...]
    folds: int | None = None

    def as_markdown(self) -> str:
        """Return the content of `results.md`."""
        runs = "one seed" if self.seeds == 1 else f"the mean of {self.seeds} seeds"
        sections = [
            "# MultiMM's experiments",
            f"Percent on the test rows: {runs}, with its 95% bootstrap"
            " interval. Our protocol removes case and punctuation from the text, and predicts the"
            " sentiment that SEMD takes as an input. The paper's protocol uses the raw text and the"
            " gold sentiment. The published figures are on MultiMM's former test set, whatever data"
            " ours are on. Their F1 is macro for metaphor, and weighted for sentiment.",
            "\n".join(f"- {escape_markdown(note)}" for note in self.notes),
        ]
        for table, table_cells in groupby(self.cells, lambda cell: cell.table):
            sections.append(f"## {TITLES[table]}")
            for (task, column), cells in groupby(
                table_cells, lambda cell: (cell.task, cell.column)
            ):
                header = ["System", "published F1", "F1, paper's protocol"]
                header += [*(METRIC_NAMES[name] for name in SHOWN_METRICS), ""]
                sections += [f"### {column}, {task}", format_table(header, map(_format_row, cells))]
        return "\n\n".join([*sections, *self._iter_error_sections()]) + "\n"

    def _iter_error_sections(self) -> Iterator[str]:
        yield f"## Errors of {self.analysed}"
        for cell in self.cells:
            if (cell.table, cell.system) != (2, self.analysed) or not cell.ours:
                continue
            names = CLASSES[cell.task]
            counts = [(name, *row) for name, row in zip(names, cell.ours.confusion, strict=True)]
            mistakes = [
                (m.truth, m.predicted, f"{m.confidence:.0%}", m.image or "", m.text[:200])
                for m in self.mistakes
                if (m.culture, m.task) == (cell.column, cell.task)
            ]
            yield f"### {cell.column}, {cell.task}"
            yield format_table(["label (down), prediction (across)", *names], counts)
            yield format_table(["Label", "Prediction", "Confidence", "Image", "Text"], mistakes)


@cache
def get_published_figures() -> dict[CellKey, dict[str, float]]:
    """Return the paper's F1, accuracy and precision, where it gives them."""
    lines = files(__package__).joinpath("published.csv").read_text("utf-8").splitlines()
    figures = {}
    for row in csv.DictReader(lines):
        key = (int(row["table"]), row["task"], row["column"], row["system"])
        names = ("f1", "accuracy", "precision")
        figures[key] = {name: float(row[name]) for name in names if row[name]}
    return figures


def _format_row(cell: Cell) -> list[str]:
    published = f"{cell.paper['f1']:.2f}" if cell.paper else ""
    if not cell.ours or not cell.paper_protocol:
        return [cell.system, published, "", "not run", "", "", "", cell.not_run or ""]
    paper_protocol = cell.paper_protocol.format_metrics()[PAPER_F1[cell.task]]
    ours = cell.ours.format_metrics()
    return [cell.system, published, paper_protocol, *(ours[name] for name in SHOWN_METRICS), ""]
