"""Fig-QA's scores beside the paper's, as a table and a figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trope.data import markdown
from trope.research.benchmarks.proportions import Proportion

BAR_GROUP_WIDTH = 0.8
CHANCE_PERCENT = 50


@dataclass(frozen=True)
class Score:
    """One model's result in one setting.

    Attributes:
        model: the model's name.
        setting: such as "zero-shot", "L-tuned" or "6-shot".
        accuracy: the proportion of correct answers.
        paper: the paper's accuracy in percent. For a chat model, that with GPT-4's readings.
        categories: the accuracy in each commonsense category.
        unanswered: the number of questions without an answer. They count as incorrect.
    """

    model: str
    setting: str
    accuracy: Proportion
    paper: float | None
    categories: dict[str, Proportion]
    unanswered: int


@dataclass(frozen=True)
class FigQA:
    """The results of `trope.figqa`.

    Attributes:
        scores: one for each model and setting.
    """

    scores: tuple[Score, ...]

    def _repr_markdown_(self) -> str:
        return self.as_markdown()

    def as_markdown(self) -> str:
        """Return the scores as a Markdown document with one table."""
        header = ["Model", "Setting", "Paper", "Accuracy", *self.scores[0].categories, "Unanswered"]
        rows = []
        for score in self.scores:
            accuracies = [score.paper or "", score.accuracy, *score.categories.values()]
            rows.append([score.model, score.setting, *accuracies, score.unanswered])
        caption = f"Percent of {self.scores[0].accuracy.rows:,} questions, with 95% intervals."
        return f"# Fig-QA\n\n{caption}\n\n{markdown.format_table(header, rows)}\n"

    def plot_categories(self) -> Any:
        """Return a matplotlib figure with each model's accuracy by category, as grouped bars."""
        from matplotlib.figure import Figure

        figure = Figure((9, 4), layout="constrained")
        axes = figure.subplots()
        category_names = list(self.scores[0].categories)
        group_positions = np.arange(len(category_names))
        bar_width = BAR_GROUP_WIDTH / len(self.scores)
        for index, score in enumerate(self.scores):
            percentages = [100 * accuracy.value for accuracy in score.categories.values()]
            label = f"{score.model}, {score.setting}".replace("$", r"\$")  # not mathtext
            axes.bar(group_positions + index * bar_width, percentages, bar_width, label=label)
        axes.set_xticks(group_positions + (BAR_GROUP_WIDTH - bar_width) / 2, category_names)
        axes.set_ylabel("accuracy, %")
        axes.axhline(CHANCE_PERCENT, color="black", linestyle=":", label="chance")
        figure.legend(loc="outside right upper")
        return figure
