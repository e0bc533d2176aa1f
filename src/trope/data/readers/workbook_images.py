"""Images that are pasted on the rows of a workbook."""

import logging
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from trope.data.images import EncodedImage
from trope.data.input_file import InputFile
from trope.data.paths import format_names
from trope.data.readers.header import LeadingRow, NumberedCells
from trope.data.rows import cell_to_text

ARCHIVE_IMAGE_DIRECTORIES = ("xl/media/", "Pictures/")
PNG_OR_JPEG_SIGNATURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]")

logger = logging.getLogger("trope")


@dataclass(frozen=True)
class ImageAnchor:
    """The cell under an image's top left corner, and the archive member with its content."""

    line_number: int
    column_index: int
    member: str


def insert_images(
    file: InputFile,
    archive: zipfile.ZipFile | None,
    sheet_name: str,
    grid: NumberedCells,
    header: LeadingRow,
) -> NumberedCells:
    """Add the image that floats on each row of an .xlsx sheet to its cells, and log all others.

    Args:
        file: The workbook.
        archive: The same file, unless it is a binary .xls file.
        sheet_name: The sheet that `grid` comes from.
        grid: The rows below `header`.
        header: An image goes in the cell under it if that is empty, and otherwise after the
            header's last column.
    """
    if not archive:
        if PNG_OR_JPEG_SIGNATURE.search(file.path.read_bytes()):
            _log_unread_images(file, ["all of them"])
        return grid
    members = [name for name in archive.namelist() if name.startswith(ARCHIVE_IMAGE_DIRECTORIES)]
    unread_members = dict.fromkeys(name for name in members if not name.endswith("/"))
    if not unread_members:
        return grid
    anchors: dict[int, ImageAnchor] = {}
    unread_names = []
    for anchor in _iter_anchors(archive, sheet_name):
        unread_members.pop(anchor.member, None)
        if anchor.line_number <= header.line_number or anchor.line_number in anchors:
            unread_names.append(f"one on row {anchor.line_number}")
        else:
            anchors[anchor.line_number] = anchor
    _log_unread_images(file, unread_names + list(map(posixpath.basename, unread_members)))
    return _iter_cells_with_images(file, archive, grid, anchors, len(header.cells))


def _log_unread_images(file: InputFile, names: list[str]) -> None:
    if names:
        logger.warning(
            "%s has images that are not read: %s. In an .xlsx file, one image placed over the"
            " cells of each row is read.",
            file.name,
            format_names(names),
        )


def _iter_cells_with_images(
    file: InputFile,
    archive: zipfile.ZipFile,
    grid: NumberedCells,
    anchors: dict[int, ImageAnchor],
    column_count: int,
) -> NumberedCells:
    for line_number, cells in _extend_grid(grid, max(anchors, default=0)):
        anchor = anchors.get(line_number)
        if anchor:
            image = EncodedImage(archive.read(anchor.member), f"{file.name}#{line_number}")
            cells = [*cells, *[None] * (column_count - len(cells))]
            if anchor.column_index < len(cells) and not cell_to_text(cells[anchor.column_index]):
                cells[anchor.column_index] = image
            else:
                cells.append(image)
        yield line_number, cells


def _extend_grid(grid: NumberedCells, last_line_number: int) -> NumberedCells:
    """Append the rows at the end that have an image but no value, which readers omit."""
    line_number = 0
    for line_number, cells in grid:
        yield line_number, cells
    for empty_line_number in range(line_number + 1, last_line_number + 1):
        yield empty_line_number, []


def _iter_anchors(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[ImageAnchor]:
    """Follow the relationships from the workbook to the sheet, its drawings and their images."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = next(e for e in workbook.iterfind(".//{*}sheet") if e.get("name") == sheet_name)
    sheet_member = _read_relationships(archive, "xl/workbook.xml")[_get_attribute(sheet, "id")]
    for member in _read_relationships(archive, sheet_member).values():
        if re.search(r"drawings/[^/]+\.xml$", member):
            yield from _iter_drawing_anchors(archive, member)


def _iter_drawing_anchors(archive: zipfile.ZipFile, drawing_member: str) -> Iterator[ImageAnchor]:
    image_members = _read_relationships(archive, drawing_member)
    for anchor in ElementTree.fromstring(archive.read(drawing_member)):
        row_index = anchor.findtext("{*}from/{*}row")
        column_index = anchor.findtext("{*}from/{*}col")
        for blip in anchor.iterfind(".//{*}pic//{*}blip"):
            member = image_members.get(_get_attribute(blip, "embed"))
            if member and row_index and column_index:
                yield ImageAnchor(int(row_index) + 1, int(column_index), member)


def _read_relationships(archive: zipfile.ZipFile, member: str) -> dict[str, str]:
    """Return the archive members to which `member` refers, by relationship ID."""
    directory, name = posixpath.split(member)
    try:
        relationships = ElementTree.fromstring(archive.read(f"{directory}/_rels/{name}.rels"))
    except KeyError:
        return {}
    members = {}
    for relationship in relationships:
        target = posixpath.join("/", directory, relationship.attrib["Target"])
        members[relationship.attrib["Id"]] = posixpath.normpath(target).lstrip("/")
    return members


def _get_attribute(element: ElementTree.Element, name: str) -> str:
    """Return an attribute in any namespace, since strict and transitional files differ in it."""
    values = (value for key, value in element.attrib.items() if key.endswith(f"}}{name}"))
    return next(values, "")
