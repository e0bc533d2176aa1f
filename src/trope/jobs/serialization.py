"""Encoding entries for the journal and for Ray workers."""

import io
import json
from datetime import date, datetime, time
from typing import Any, NamedTuple

from PIL import Image

from trope.data.images import EncodedImage, get_image_name, open_image
from trope.data.sources import Entry

TEMPORAL_TYPES: dict[str, Any] = {"$datetime": datetime, "$date": date, "$time": time}


class SerializedEntry(NamedTuple):
    """An entry as plain values.

    Attributes:
        fields_json: the image's path or name, the text, page, seed and cells.
        image_data: the content of an image that is not a file.
    """

    fields_json: str
    image_data: bytes | None


def serialize_entry(entry: Entry) -> SerializedEntry:
    """Encode an entry whose image is a path, an `EncodedImage` or None."""
    values = [get_image_name(entry.image), entry.text, entry.page, entry.seed, entry.cells]
    image_data = entry.image.data if isinstance(entry.image, EncodedImage) else None
    return SerializedEntry(json.dumps(values, default=_encode_cell), image_data)


def deserialize_entry(fields_json: str, image_data: bytes | None) -> Entry:
    """Decode what `serialize_entry` returned. A path comes back as a string."""
    name, text, page, seed, cells = json.loads(fields_json, object_hook=_decode_cell)
    image = name if image_data is None else EncodedImage(image_data, name)
    return Entry(image=image, text=text, page=page, seed=seed, cells=cells)


def encode_pil_image(image: Image.Image) -> EncodedImage:
    """Encode losslessly the pixels that `open_image` gives for `image`.

    Raises:
        TropeError: `image` cannot be decoded.
    """
    rgb_image = open_image(image)
    rgb_image.info.clear()
    buffer = io.BytesIO()
    rgb_image.save(buffer, "PNG", compress_level=1)
    return EncodedImage(buffer.getvalue())


def _encode_cell(cell: object) -> object:
    if isinstance(cell, Image.Image):  # its `str` has a memory address, which differs in each run
        return f"{cell.width}x{cell.height} image"
    tag = f"${type(cell).__name__}"
    return {tag: str(cell)} if tag in TEMPORAL_TYPES else str(cell)


def _decode_cell(value: dict[str, Any]) -> object:
    tag = next(iter(value), "")
    if len(value) == 1 and tag in TEMPORAL_TYPES:
        return TEMPORAL_TYPES[tag].fromisoformat(value[tag])
    return value
