"""The retrieval benchmark's results, as a record and as Markdown."""

from dataclasses import dataclass

from trope.data.markdown import escape_markdown, format_table
from trope.research.benchmarks.proportions import Proportion
from trope.research.benchmarks.retrieval.recall import RecallMetrics

HEADER = ["System", "Query", "Setting", "Texts", "Images", "IR", "TR", "Rank", "Among negatives"]


@dataclass(frozen=True)
class RetrievalCell:
    """The metrics of one system, query field and setting.

    Attributes:
        system: the system that generated the images.
        query: "metaphor", "scene" or "grounding".
        setting: "zero-shot" or "fine-tuned".
        recall: the metrics.
    """

    system: str
    query: str
    setting: str
    recall: RecallMetrics


@dataclass(frozen=True)
class RetrievalResults:
    """The result of `trope.retrieval`.

    Attributes:
        scorer: the image-text model.
        cells: the rows of the results table.
        shows_vehicle: for each system, the proportion of its scenes that name the vehicle.
        notes: messages about anything that affects the comparison.
    """

    scorer: str
    cells: tuple[RetrievalCell, ...]
    shows_vehicle: dict[str, Proportion]
    notes: tuple[str, ...]

    def _repr_markdown_(self) -> str:
        return self.as_markdown()

    def as_markdown(self) -> str:
        """Return the results as a Markdown document."""
        sections = ["# Retrieval"]
        if self.cells:
            sections.append(
                f"By {escape_markdown(self.scorer)}. IR and TR are the mean recall at 1, 5 and 10,"
                " in percent. Chance is in brackets."
            )
            sections.append(format_table(HEADER, map(_format_cell, self.cells)))
        if self.shows_vehicle:
            rows = [(system, rate, rate.rows) for system, rate in self.shows_vehicle.items()]
            sections.append(format_table(["System", "Scenes that show the vehicle", "Of"], rows))
        sections += map(escape_markdown, self.notes)
        return "\n\n".join(sections) + "\n"


def _format_cell(cell: RetrievalCell) -> list[object]:
    metrics = cell.recall
    return [
        cell.system,
        cell.query,
        cell.setting,
        metrics.texts,
        metrics.pictures,
        f"{100 * metrics.ir:.1f} ± {100 * metrics.ir_margin:.1f} ({100 * metrics.ir_chance:.1f})",
        f"{100 * metrics.tr:.1f} ({100 * metrics.tr_chance:.1f})",
        f"{metrics.rank:.2f} ({metrics.rank_chance:.1f})",
        f"{metrics.rank_among_negatives:.2f}" if metrics.rank_among_negatives else "",
    ]
