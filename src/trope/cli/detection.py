"""`trope detect`, `trope train` and `trope evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.flags import translate_parameters
from trope.cli.output import format_block, print_records, run_batch, show_progress
from trope.config import Chat
from trope.data.table_file import apply_table_options

if TYPE_CHECKING:
    from trope.detection.metrics import Evaluation

GroupColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="Also score each of its values separately.")
]
EncoderModel = Annotated[str | None, Option(help="A hub id or a directory.")]
HEAT_MAP_ROWS = ("top", "middle", "bottom")
HEAT_MAP_COLUMNS = ("left", "centre", "right")


def detect(
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT...", help="Images, directories, tables, or -.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(help="An advertisement's text, alone or one for each image.")
    ] = None,
    output: shared.OutputTable = None,
    detector: shared.Detector = None,
    explain: Annotated[
        bool, Option("--explain", help="Add source, target, marked words and a heat map.")
    ] = False,
    no_ocr: Annotated[
        bool, Option("--no-ocr", help="Do not read the text in images, which is faster.")
    ] = False,
    title: Annotated[str | None, Option(help="The title of an .html report.")] = None,
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="In an .html report, compare the values of this column, or with 'directory' the"
            " subdirectories.",
        ),
    ] = None,
    vision_model: shared.VisionModel = None,
    vision_url: shared.VisionUrl = None,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    image_column: shared.ImageColumn = None,
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Say whether advertisements are metaphors, and their sentiment."""
    vision = Chat(vision_model, vision_url, timeout=timeout) if vision_model or vision_url else None
    run_batch(
        "detect",
        apply_table_options(inputs, encoding, sheet_name),
        output,
        as_json,
        _format_detection,
        text=text or None,
        detector=detector,
        explain=explain or None,  # None lets `by` turn it on
        vision=vision,
        ocr=not no_ocr,
        title=title,
        by=by,
        device=device,
        precision=precision,
        image_column=image_column,
        text_column=text_column,
        overwrite=overwrite,
        ray=ray,
        workers=workers,
    )


def train(
    tables: shared.Tables,
    output: shared.OutputDirectory,
    validation: Annotated[str | None, Option(metavar="TABLE", help="Rows to hold out.")] = None,
    method: Annotated[str, Option(help="kernel, or the paper's semd.")] = "kernel",
    image_encoder: EncoderModel = None,
    text_encoder: EncoderModel = None,
    fusion: Annotated[str, Option(help="For semd: concat, add or max.")] = "concat",
    raw_text: shared.RawText = False,
    seed: shared.Seed = 0,
    by: GroupColumn = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.Json = False,
) -> None:
    """Train a detector on labelled advertisements, and print its held-out scores."""
    with show_progress():
        evaluation = trope.train(
            apply_table_options(tables, encoding, sheet_name),
            output,
            validation=apply_table_options([validation], encoding, sheet_name)
            if validation
            else None,
            method=method,
            image_encoder=image_encoder,
            text_encoder=text_encoder,
            fusion=fusion,
            raw_text=raw_text,
            seed=seed,
            by=by,
            device=device,
            precision=precision,
        )
    print_records([evaluation], as_json, lambda _: _format_evaluation(evaluation))


def evaluate(
    tables: shared.Tables,
    output: shared.OutputTable = None,
    detector: shared.Detector = None,
    by: GroupColumn = None,
    overwrite: shared.Overwrite = False,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.Json = False,
) -> None:
    """Score a detector on labelled advertisements."""
    with show_progress():
        evaluation = trope.evaluate(
            apply_table_options(tables, encoding, sheet_name),
            output,
            detector=detector,
            by=by,
            overwrite=overwrite,
            device=device,
            precision=precision,
        )
    print_records([evaluation], as_json, lambda _: _format_evaluation(evaluation))


def _format_detection(row: dict[str, Any]) -> str:
    if "error" in row:
        return ""
    verdict = "metaphor" if row["metaphor"] else "literal"
    if row["uncertain"]:
        verdict = f"uncertain, leaning {verdict}"
    fields = {
        "page": row.get("page"),
        "text": row["image"] and row["text"],
        "verdict": f"{verdict} ({row['metaphor_probability']:.0%} chance of a metaphor)",
        "sentiment": row["sentiment"],
    }
    if "picture_weight" in row:
        fields |= {
            "source": ", ".join(row["source_candidates"]),
            "target": ", ".join(row["target_candidates"]),
            "words": ", ".join(row["metaphorical_words"]),
            "region": _describe_hottest_region(row["heat_map"]),
            "weight": "image {picture_weight:.0%}, text {words_weight:.0%}".format_map(row),
            "description": row["description"],
            "translation": row["translation"],
        }
    return format_block(row["image"] or " ".join(row["text"].split()), fields)


def _describe_hottest_region(heat_map: list[list[float]] | None) -> str | None:
    if not heat_map or not (peak := max(map(max, heat_map))):
        return None
    row = next(index for index, values in enumerate(heat_map) if peak in values)
    column = heat_map[row].index(peak)
    vertical = HEAT_MAP_ROWS[int((row + 0.5) / len(heat_map) * 3)]
    horizontal = HEAT_MAP_COLUMNS[int((column + 0.5) / len(heat_map[row]) * 3)]
    return f"{vertical} {horizontal}"


def _format_evaluation(evaluation: "Evaluation") -> str:
    from trope.detection.metrics import METRIC_NAMES

    subsets = {"": evaluation}
    subsets |= {f" of {value!r}": subset for value, subset in evaluation.by.items()}
    blocks = []
    for suffix, subset in subsets.items():
        for task, metrics in subset.get_tasks().items():
            title = f"{task.capitalize()}, {metrics.rows:,} rows{suffix}: percent (95% interval)"
            fields = {METRIC_NAMES[name]: text for name, text in metrics.format_metrics().items()}
            blocks.append(format_block(title, fields))
    return "\n".join([*blocks, *map(translate_parameters, evaluation.notes)]).rstrip()
