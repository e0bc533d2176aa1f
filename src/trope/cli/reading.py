"""The `explain` and `distill` commands."""

from typing import Annotated, Any

from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.output import format_block, print_records, run_batch, show_progress
from trope.config import Chat
from trope.data.table_file import apply_table_options
from trope.models.spec import GPT2


def run_explain(
    texts: shared.Texts,
    output: shared.OutputTable = None,
    readings: Annotated[int, Option(help="Offer this many different concepts.")] = 1,
    composition: shared.Composition = "meaning",
    culture: shared.Culture = None,
    grounding: shared.Grounding = None,
    scene: shared.Scene = None,
    tenor: shared.Tenor = None,
    vehicle: shared.Vehicle = None,
    keep_vehicle: shared.KeepVehicle = False,
    reader: shared.Reader = None,
    reader_url: shared.ReaderUrl = None,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    text_column: shared.TextColumn = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Read metaphors into tenor, vehicle, grounding and a drawable scene."""
    run_batch(
        "explain",
        apply_table_options(texts, encoding, sheet_name),
        output,
        as_json,
        format_reading,
        text_column=text_column,
        overwrite=overwrite,
        ray=ray,
        workers=workers,
        reader=Chat(reader, reader_url, device, precision, timeout),
        culture=culture,
        readings=readings,
        composition=composition,
        grounding=grounding,
        scene=scene,
        tenor=tenor,
        vehicle=vehicle,
        keep_vehicle=keep_vehicle,
    )


def run_distill(
    readings: Annotated[
        list[str], Argument(metavar="READINGS...", help="Tables from `trope explain`, or GOME's.")
    ],
    output: shared.OutputDirectory,
    model: Annotated[str, Option(help="The causal model to start from.")] = GPT2,
    whole: Annotated[
        bool, Option("--whole", help="Learn whole readings, for use as a --reader.")
    ] = False,
    paper: Annotated[bool, Option("--paper", help="Use the paper's hyperparameters.")] = False,
    epochs: shared.Epochs = None,
    batch: Annotated[int | None, Option(help="The batch size.")] = None,
    rate: Annotated[float | None, Option(help="The learning rate.")] = None,
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Fine-tune a small model on readings (GOME-G)."""
    with show_progress():
        student = trope.distill(
            apply_table_options(readings, encoding, sheet_name),
            output,
            model=model,
            whole=whole,
            paper=paper,
            epochs=epochs,
            batch=batch,
            rate=rate,
            seed=seed,
            device=device,
            precision=precision,
        )
    fields = {
        "rows": f"{student.training_rows:,} training, {student.validation_rows:,} validation",
        "skipped": student.skipped_rows,
        "validation loss": ", ".join(f"{loss:.3f}" for loss in student.validation_losses),
    }
    print_records([student], as_json, lambda _: format_block(output, fields).rstrip())


def format_reading(row: dict[str, Any], **extra_fields: object) -> str:
    """Format a reading and its alternatives for the terminal.

    Args:
        row: a `Reading` as a dict. A row without a reading gives "".
        **extra_fields: more labelled lines to append.
    """
    if "scene" not in row:
        return ""
    vehicle = "none: the sentence is literal" if row["literal"] else ", ".join(row["vehicle"])
    fields: dict[str, object] = {"tenor": row["tenor"], "vehicle": vehicle}
    for number, reading in enumerate((row, *row["alternatives"]), 1):
        suffix = f" {number}" if row["alternatives"] else ""
        fields[f"grounding{suffix}"] = reading["grounding"]
        fields[f"scene{suffix}"] = reading["scene"]
    return format_block(row["text"], fields | extra_fields)
