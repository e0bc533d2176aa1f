"""`trope corpus`."""

from collections import Counter
from itertools import islice
from typing import Annotated, Any

import typer
from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.output import format_block, omit_row, print_message, print_records, show_progress
from trope.config import Chat
from trope.data.table_file import apply_table_options
from trope.errors import TropeError

app = typer.Typer(
    help="Build a corpus, and measure it.", no_args_is_help=True, rich_markup_mode=None
)
LabelColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="By default, the metaphor label.")
]
MAX_PRINTED_DISPUTES = 20
MAX_PRINTED_COUNTS = 8


@app.command("filter")
def run_filter(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Tables, images, directories, or -.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", help="A table of the kept rows. NAME-dropped gets the rest."),
    ] = None,
    similarity: Annotated[float, Option(help="The difflib ratio of a near-duplicate.")] = 0.9,
    max_words: Annotated[int, Option(help="The maximum length of a sentence.")] = 30,
    drawable: Annotated[
        bool, Option("--drawable", help="Ask the reader which sentences can be drawn.")
    ] = False,
    min_side: Annotated[int, Option(help="The minimum width and height of an image.")] = 350,
    reader: shared.Reader = None,
    reader_url: shared.ReaderUrl = None,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    image_column: shared.ImageColumn = None,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Drop repeated and unusable sentences or advertisements, each with its reason."""
    with show_progress():
        results = trope.filter_corpus(
            apply_table_options(inputs, encoding, sheet_name),
            output,
            similarity=similarity,
            max_words=max_words,
            drawable=drawable,
            reader=Chat(reader, reader_url, device, precision, timeout),
            min_side=min_side,
            image_column=image_column,
            text_column=text_column,
            overwrite=overwrite,
        )
    print_records(results, as_json, omit_row if output else _format_dropped_row)
    reason_counts = Counter(result.reason or "kept" for result in results)
    summary = ", ".join(f"{count:,} {reason}" for reason, count in reason_counts.most_common())
    print_message(f"Of {len(results):,} rows: {summary}.")


@app.command("stats")
def run_stats(
    tables: shared.Tables,
    output: Annotated[str | None, Option("--output", "-o", help="An .html report.")] = None,
    glossary: Annotated[str | None, Option(help="A table of label and translation.")] = None,
    encoder: Annotated[
        str | None, Option(help="A multilingual text encoder, to match labels.")
    ] = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Counts, sources, sentiment and shared metaphors, by culture."""
    with show_progress():
        statistics = trope.describe_corpus(
            apply_table_options(tables, encoding, sheet_name),
            output,
            # The glossary is another file, so the corpus's sheet name does not apply to it.
            glossary=apply_table_options([glossary], encoding, None) if glossary else None,
            encoder=encoder,
            overwrite=overwrite,
        )
    print_records([statistics], as_json, _format_statistics)


@app.command("agreement")
def run_agreement(
    tables: shared.Tables,
    column: Annotated[list[str] | None, Option(help="Only this label. May be repeated.")] = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Fleiss' kappa and Krippendorff's alpha, from rows of item, annotator and labels."""
    sources = apply_table_options(tables, encoding, sheet_name)
    print_records(trope.agreement(sources, columns=column or ()), as_json, _format_agreement)


@app.command("audit")
def run_audit(
    tables: shared.Tables,
    label: LabelColumn = None,
    column: Annotated[
        list[str] | None, Option(help="Use this column as a feature, not all. May be repeated.")
    ] = None,
    seed: shared.Seed = 0,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Find surface features that predict the label, and rows that repeat across splits."""
    sources = apply_table_options(tables, encoding, sheet_name)
    with show_progress():
        audit = trope.audit(sources, label=label, columns=column or (), seed=seed)
    print_records([audit], as_json, _format_audit)


@app.command("split")
def run_split(
    tables: shared.Tables,
    output: Annotated[str, Option("--output", "-o", help="A table, with a new split column.")],
    shares: Annotated[str, Option(help="Percent for training, validation and test.")] = "80/10/10",
    label: LabelColumn = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Keep its values together.")] = None,
    seed: shared.Seed = 0,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Make a stratified split that keeps repeated rows together."""
    with show_progress():
        summaries = trope.split(
            apply_table_options(tables, encoding, sheet_name),
            output,
            shares=_parse_shares(shares),
            label=label,
            group=group,
            seed=seed,
            overwrite=overwrite,
        )
    print_records(summaries, as_json, _format_split)


def format_agreement_fields(row: dict[str, Any]) -> dict[str, str]:
    """Return the kappa and alpha lines of an `Agreement`, for `format_block`."""
    kappa = "undefined" if row["kappa"] is None else f"{row['kappa']:.3f}"
    if row["interval"]:
        kappa += " ({:.2f} to {:.2f})".format(*row["interval"])
    fields = {"kappa": f"{kappa}, on {row['kappa_items']:,} items"}
    if row["alpha"] is not None:
        fields["alpha"] = f"{row['alpha']:.3f}, on {row['items']:,} items"
    return fields


def _parse_shares(text: str) -> list[int]:
    try:
        return [int(share) for share in text.replace(",", "/").split("/")]
    except ValueError:
        raise TropeError(f"`shares` is {text!r}. Give percentages such as 80/10/10.") from None


def _format_agreement(row: dict[str, Any]) -> str:
    disputed_items = ", ".join(row["disputed"][:MAX_PRINTED_DISPUTES])
    omitted_count = len(row["disputed"]) - MAX_PRINTED_DISPUTES
    if omitted_count > 0:
        disputed_items += f" and {omitted_count:,} more"
    return format_block(row["column"], format_agreement_fields(row) | {"disputed": disputed_items})


def _format_dropped_row(row: dict[str, Any]) -> str:
    if row["kept"]:
        return ""
    return format_block(row["image"] or row["text"] or "", {row["reason"]: row["detail"]})


def _format_split(row: dict[str, Any]) -> str:
    label_counts = {label or "no label": count for label, count in row["labels"].items()}
    return format_block(f"{row['split']}: {row['rows']:,} rows", label_counts)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(
        f"{name} {count:,}" for name, count in islice(counts.items(), MAX_PRINTED_COUNTS)
    )


def _format_statistics(row: dict[str, Any]) -> str:
    sections = []
    for culture in row["cultures"]:
        title = "{culture}: {rows:,} rows, {metaphorical:,} of them metaphorical"
        counts_by_name = {"sources": culture["sources"]} | culture["sentiment"]
        fields = {name: _format_counts(counts) for name, counts in counts_by_name.items()}
        sections.append(format_block(title.format_map(culture), fields))
    summary = (
        "{cultures[0]} and {cultures[1]} share {shared_pairs} source-target pairs, against"
        " {shared_by_chance:.1f} by chance (p = {p_value:.2g})."
    )
    sections.extend(map(summary.format_map, row["comparisons"]))
    return "\n".join(sections).rstrip()


def _format_audit(row: dict[str, Any]) -> str:
    shortcuts = {}
    for probe in row["guesses"]:
        if probe["shortcut"]:
            scores = f"ROC AUC {probe['roc_auc']:.2f}, macro F1 {probe['macro_f1']:.1%}"
            shortcuts[f"{probe['clue']} ({probe['among']})"] = scores
    shortcuts_title = (
        f"{len(shortcuts) or 'None'} of {len(row['guesses'])} feature sets predict {row['label']!r}"
    )
    repeats_title = f"{row['repeated_rows']:,} of {row['rows']:,} rows repeat an image or a text"
    repeats = {"groups whose labels differ": row["conflicts"]} | row["across_splits"]
    blocks = [format_block(shortcuts_title, shortcuts), format_block(repeats_title, repeats)]
    return "\n".join(blocks).rstrip()
