"""The model card that is saved with a detector."""

from collections.abc import Sequence

from trope.data.examples import Example
from trope.data.markdown import escape_markdown, format_table
from trope.detection.metrics import METRIC_NAMES, Evaluation
from trope.detection.record import THRESHOLD
from trope.detection.storage import Metadata


def format_model_card(
    metadata: Metadata, examples: Sequence[Example], evaluation: Evaluation
) -> str:
    """Return the Markdown card of a detector that was trained on `examples`."""
    sections = [
        "# A metaphor detector for trope",
        "Use it with `trope detect INPUT --detector DIRECTORY`.",
        format_training_sections(metadata, examples),
        "## Held-out scores",
        "In percent, with 95% bootstrap intervals.",
        format_metrics_table({"validation": evaluation}),
        *map(escape_markdown, evaluation.notes),
        "The licence of the training data applies to this detector.",
    ]
    return "\n\n".join(sections) + "\n"


def format_training_sections(metadata: Metadata, examples: Sequence[Example]) -> str:
    """Return the sections on the settings and on source and target."""
    config, margin = metadata.recipe, metadata.uncertainty_margin
    settings: list[tuple[str, object]] = [("method", config.method)]
    for modality, spec in config.encoders.items():
        revision = f" at {spec.revision[:7]}" if spec.revision else ""
        settings.append((f"{modality} encoder", spec.model + revision))
    settings += [
        ("seed", config.seed),
        ("training rows", len(examples)),
        ("with an image", sum(example.image is not None for example in examples)),
        ("with a sentiment", sum(example.sentiment >= 0 for example in examples)),
        ("metaphors", sum(example.metaphor for example in examples)),
        ("uncertain probabilities", f"{THRESHOLD - margin:.2f} to {THRESHOLD + margin:.2f}"),
    ]
    sections = ["## Training", format_table(["Setting", "Value"], settings)]
    rows = []
    for key, vocabulary in metadata.namers.items():
        counts = (vocabulary.right, vocabulary.right_in_top_3, vocabulary.baseline_in_top_3)
        percentages = [f"{100 * count / vocabulary.rows:.1f}" for count in counts]
        rows.append([key, vocabulary.rows, *percentages, len(vocabulary.names) or "left empty"])
    if rows:
        header = ["", "rows", "first", "top 3", "baseline, top 3", "names"]
        sections += [
            "## Source and target",
            "The percentage of labelled metaphors whose exact label is the first candidate, or one"
            " of the three, in grouped cross-validation. The baseline is the three most frequent"
            " labels.",
            format_table(header, rows),
        ]
    return "\n\n".join(sections)


def format_metrics_table(evaluations: dict[str, Evaluation]) -> str:
    """Return a Markdown table of each evaluation's metrics, in percent with 95% intervals."""
    rows = []
    for title, evaluation in evaluations.items():
        for task, metrics in evaluation.get_tasks().items():
            cells = metrics.format_metrics()
            rows.append(
                [f"{title}: {task}", metrics.rows, *(cells.get(n, "") for n in METRIC_NAMES)]
            )
    return format_table(["", "rows", *METRIC_NAMES.values()], rows)
