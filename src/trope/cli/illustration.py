"""`trope illustrate`."""

from typing import Annotated, Any

from typer import Option

from trope.cli import arguments as shared
from trope.cli import finding, reading
from trope.cli.output import print_records, run_batch
from trope.cli.ranking import create_judge
from trope.config import Chat, Drawing, format_pairs, parse_pairs, parse_size


def illustrate(
    texts: shared.Texts,
    output: Annotated[
        str, Option("--output", "-o", help="A PNG file, a directory, or a table.")
    ] = ".",
    find: shared.Find = None,
    character: shared.Characters = None,
    preset: shared.Preset = "balanced",
    model: shared.ImageModel = None,
    image_url: shared.ImageUrl = None,
    steps: shared.Steps = None,
    size: Annotated[str | None, Option(metavar="WxH", help="By default, the model's.")] = None,
    seed: Annotated[list[int] | None, Option(help="0 by default. May be repeated.")] = None,
    guidance: Annotated[float | None, Option(help="The guidance scale.")] = None,
    binding: Annotated[bool, Option(help="Steer each attribute to its object.")] = True,
    pairs: Annotated[
        str | None, Option(help='What to bind, such as "thick snow, red door".')
    ] = None,
    style: Annotated[str | None, Option(help='The style, such as "ink wash".')] = None,
    candidates: Annotated[int, Option(help="Generate this many and keep the best.")] = 1,
    vision_model: shared.VisionModel = None,
    vision_url: shared.VisionUrl = None,
    retries: Annotated[
        int, Option(help="If the vision model fails the image, rewrite the scene this many times.")
    ] = 0,
    maps: Annotated[bool, Option("--maps", help="Also save the attention maps.")] = False,
    sheet: Annotated[bool, Option("--sheet", help="Also save a comparison sheet.")] = False,
    lora: shared.Loras = None,
    offload: shared.Offload = False,
    parser: shared.Parser = None,
    culture: shared.Culture = None,
    grounding: shared.Grounding = None,
    scene: shared.Scene = None,
    tenor: shared.Tenor = None,
    vehicle: shared.Vehicle = None,
    keep_vehicle: shared.KeepVehicle = False,
    composition: shared.Composition = "meaning",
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
    """Draw what a metaphor means."""
    from trope.data.table_file import apply_table_options
    from trope.illustration.options import IllustrationOptions

    sources = apply_table_options(texts, encoding, sheet_name)
    seeds = seed or [0]
    drawing = Drawing(
        preset=preset,
        model=model,
        url=image_url,
        steps=steps,
        size=None if size is None else parse_size(size),
        guidance=guidance,
        binding=binding,
        pairs=None if pairs is None else parse_pairs(pairs),
        style=style,
        keep_vehicle=keep_vehicle,
        loras=tuple(lora or ()),
        offload=offload,
        device=device,
        precision=precision,
        parser=parser,
        timeout=timeout,
    )
    settings: dict[str, Any] = {
        "reader": Chat(reader, reader_url, timeout=timeout),
        "culture": culture,
        "grounding": grounding,
        "scene": scene,
        "tenor": tenor,
        "vehicle": vehicle,
        "composition": composition,
        "candidates": candidates,
        "judge": create_judge(vision_model, vision_url, timeout),
        "retries": retries,
        "maps": maps,
        "sheet": sheet,
    }
    options = IllustrationOptions(drawing=drawing, **settings)
    if find is not None or character:
        finding.run_series(
            sources,
            find,
            character,
            options,
            seeds,
            output,
            overwrite,
            as_json,
            _format_illustration,
            uses_ray=bool(ray or workers),
        )
        return
    if not output.lower().endswith(".png"):
        run_batch(
            "illustrate",
            sources,
            output,
            as_json,
            _format_illustration,
            seeds=seeds,
            text_column=text_column,
            overwrite=overwrite,
            ray=ray,
            workers=workers,
            **settings,
            **vars(drawing),
        )
        return

    from trope.data.sources import SENTENCE_COLUMNS, iter_sentences
    from trope.illustration.outputs import iter_illustrations
    from trope.reading.tables import parse_subject

    entries = iter_sentences(sources, SENTENCE_COLUMNS.with_overrides(None, text_column))
    subjects = [parse_subject(entry) for entry in entries]
    results = iter_illustrations(subjects, seeds, options, output, overwrite)
    print_records(results, as_json, _format_illustration)


def _format_illustration(row: dict[str, Any]) -> str:
    if "error" in row:
        return reading.format_reading(row)
    return reading.format_reading(
        row,
        pairs=format_pairs(row["pairs"]),
        why=" ".join(row["reasons"]),
        note=" ".join(row["notes"]),
        image=row["image"],
    )
