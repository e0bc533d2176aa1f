"""Reading a table of images that several systems generated for the same metaphors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from trope.data.images import EncodedImage, require_file
from trope.data.paths import resolve_cell_path
from trope.data.rows import Row, cell_to_text
from trope.data.tables import Table, find_column
from trope.errors import TropeError

TEXT_COLUMNS = ("metaphor", "text", "sentence")
IMAGE_COLUMNS = ("image", "images")
SYSTEM_COLUMNS = ("system", "systems")
POSITIVE_KIND = "positive"
GallerySource = Path | Image.Image | EncodedImage


@dataclass(frozen=True)
class GalleryImage:
    """One system's image for one metaphor.

    Attributes:
        metaphor: the sentence.
        system: the name of the system that generated the image.
        image: the image's path, or the image itself if the table contains it.
        kind: `POSITIVE_KIND`, or anything else for an image of a similar statement.
        scene: the scene that was illustrated, or "".
        grounding: the metaphor's grounding, or "".
    """

    metaphor: str
    system: str
    image: GallerySource
    kind: str = POSITIVE_KIND
    scene: str = ""
    grounding: str = ""


def read_gallery_images(tables: Sequence[Table]) -> list[GalleryImage]:
    """Read tables that have a row for each image or, as in HAIVMet, for each metaphor.

    In the second layout, `images` and `systems` are lists, or text separated by semicolons.

    Raises:
        TropeError: a column, a cell or a file is missing, or the two lists differ in length.
    """
    gallery = []
    for table in tables:
        gallery += _read_table_images(table)
    return gallery


def _read_table_images(table: Table) -> list[GalleryImage]:
    metaphors = table.require_column(*TEXT_COLUMNS)
    table.require_column(*IMAGE_COLUMNS)
    table.require_column(*SYSTEM_COLUMNS)
    empty_column = [""] * len(table.rows)
    kinds = table.get_column("kind") or empty_column
    scenes = table.get_column("scene") or empty_column
    groundings = table.get_column("grounding") or empty_column

    gallery = []
    for index, row in enumerate(table.rows):
        images = _get_cell_items(table, row, IMAGE_COLUMNS)
        systems = _get_cell_items(table, row, SYSTEM_COLUMNS)
        if len(images) != len(systems):
            raise TropeError(
                f"{table.path}, line {table.lines[index]}: give one system for each image."
            )
        for image, system in zip(images, systems, strict=True):
            gallery.append(
                GalleryImage(
                    metaphor=" ".join(metaphors[index].split()),
                    system=cell_to_text(system),
                    image=_resolve_image(table, image),
                    kind=kinds[index].lower() or POSITIVE_KIND,
                    scene=scenes[index],
                    grounding=groundings[index],
                )
            )
    return gallery


def _get_cell_items(table: Table, row: Row, column_names: tuple[str, str]) -> list[object]:
    """Return a cell as a list. Text is split only under the plural one of `column_names`."""
    headers = tuple(row)
    cell = row[find_column(table.path, headers, column_names) or ""]
    if isinstance(cell, list | tuple):
        return list(cell)
    is_plural = find_column(table.path, headers, column_names[:1]) is None
    if is_plural and isinstance(cell, str):
        return list(cell.split(";"))
    return [cell]


def _resolve_image(table: Table, cell: object) -> GallerySource:
    if isinstance(cell, Image.Image | EncodedImage):
        return cell
    path = resolve_cell_path(table.path.parent, cell_to_text(cell))
    require_file(path)
    return path
