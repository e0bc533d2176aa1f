"""`trope rank`."""

from typing import Annotated, Any

from typer import Argument

from trope.cli import arguments as shared
from trope.cli.output import print_records, show_progress
from trope.config import Chat
from trope.errors import TropeError

RANK_WIDTH = 3


def rank(
    text: Annotated[str, Argument(metavar="METAPHOR")],
    images: Annotated[
        list[str], Argument(metavar="IMAGE...", help="Images, directories or tables.")
    ],
    vision_model: shared.VisionModel = None,
    vision_url: shared.VisionUrl = None,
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
    image_column: shared.ImageColumn = None,
    encoding: shared.Encoding = None,
    sheet_name: shared.SheetName = None,
    as_json: shared.Json = False,
) -> None:
    """Rank images by how well they convey a metaphor, and say why."""
    from trope.data.table_file import apply_table_options
    from trope.illustration import ranking

    with show_progress():
        results = ranking.rank(
            text,
            apply_table_options(images, encoding, sheet_name),
            judge=create_judge(vision_model, vision_url, timeout),
            reader=Chat(reader, reader_url, timeout=timeout),
            culture=culture,
            grounding=grounding,
            scene=scene,
            tenor=tenor,
            vehicle=vehicle,
            keep_vehicle=keep_vehicle,
            composition=composition,
            image_column=image_column,
            device=device,
            precision=precision,
        )
    if not as_json:
        results.sort(key=lambda result: result.rank)
    print_records(results, as_json, _format_ranked)


def create_judge(vision_model: str | None, vision_url: str | None, timeout: float) -> Chat | None:
    """Return the vision judge that the flags select, or None for the local judge."""
    if bool(vision_model) != bool(vision_url):
        raise TropeError("A vision model needs both --vision-model and --vision-url.")
    return Chat(vision_model, vision_url, timeout=timeout) if vision_url else None


def _format_ranked(row: dict[str, Any]) -> str:
    lines = [f"{row['rank']:>{RANK_WIDTH}}  {row['image']}"]
    for reason in row["reasons"]:
        lines.append(f"{'':{RANK_WIDTH}}    {reason}")
    return "\n".join(lines)
