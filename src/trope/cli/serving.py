"""`trope serve` and `trope export`."""

from typing import Annotated

from typer import Argument, Option

import trope
from trope.cli import arguments as shared
from trope.cli.output import print_message, print_records
from trope.config import DEFAULT_STORE_PATH, Chat, Drawing
from trope.data.rows import Row
from trope.errors import TropeError


def start_server(
    port: Annotated[int, Option(help="0 selects a free port.")] = 7860,
    host: Annotated[str, Option(help="Any but loopback needs TROPE_TOKEN.")] = "127.0.0.1",
    annotate: Annotated[
        list[str] | None, Option(metavar="INPUT", help="Advertisements to label. May be repeated.")
    ] = None,
    study: Annotated[
        list[str] | None,
        Option(metavar="TABLE", help="The study: metaphor, system and image. May be repeated."),
    ] = None,
    store: Annotated[
        str, Option(help="The SQLite file that holds the items and the answers.")
    ] = DEFAULT_STORE_PATH,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    detector: shared.Detector = None,
    vision_model: shared.VisionModel = None,
    vision_url: shared.VisionUrl = None,
    preset: shared.Preset = "balanced",
    model: shared.ImageModel = None,
    image_url: shared.ImageUrl = None,
    lora: shared.Loras = None,
    offload: shared.Offload = False,
    parser: shared.Parser = None,
    reader: shared.Reader = None,
    reader_url: shared.ReaderUrl = None,
    timeout: shared.Timeout = 120,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
) -> None:
    """Start the web page and the HTTP API."""
    from trope.data.table_file import apply_table_options

    if bool(vision_model) != bool(vision_url):
        raise TropeError("A vision model needs both --vision-model and --vision-url.")
    drawing = Drawing(
        preset=preset,
        model=model,
        url=image_url,
        loras=tuple(lora or ()),
        offload=offload,
        parser=parser,
        timeout=timeout,
    )
    trope.serve(
        host=host,
        port=port,
        reader=Chat(reader, reader_url, timeout=timeout),
        drawing=drawing,
        detector=detector,
        vision=Chat(vision_model, vision_url, timeout=timeout) if vision_url else None,
        device=device,
        precision=precision,
        annotate=apply_table_options(annotate, encoding, sheet_name),
        study=apply_table_options(study, encoding, sheet_name),
        store=store,
        on_ready=lambda url: print_message(f"Open {url} in a browser. Ctrl+C stops it."),
    )


def export_answers(
    output: shared.OutputDirectory,
    store_argument: Annotated[
        str | None, Argument(metavar="[STORE]", help="The same as --store.")
    ] = None,
    store: Annotated[
        str | None,
        Option(help="The file that `trope serve` wrote.", show_default=DEFAULT_STORE_PATH),
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Write the page's annotations and ballots as tables."""
    store_paths = {store_argument, store} - {None}
    if len(store_paths) > 1:
        raise TropeError(f"{store_argument!r} and {store!r} both name the store. Give only one.")
    summary = trope.export(store or store_argument or DEFAULT_STORE_PATH, output)
    print_records([summary], as_json, _format_export_summary)


def _format_export_summary(summary: Row) -> str:
    message = "Exported {labels:,} labels, {ratings:,} ratings and {ballots:,} ballots."
    if summary["disputed"] or summary["incomplete"]:
        message += "\nWaiting for an independent answer: {incomplete:,}."
        message += " For a third opinion: {disputed:,}."
    return message.format_map(summary)
