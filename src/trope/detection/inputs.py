"""From the arguments of `detect` to decoded advertisements."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from trope.data.columns import AD_COLUMNS, Columns
from trope.data.entries import Entry
from trope.data.frames import DataFrame, is_in_memory_table
from trope.data.images import EncodedImage, ImageInput
from trope.data.sources import is_collection, iter_ads, iter_table_entries
from trope.errors import TropeError

ImageInputs = ImageInput | Iterable[ImageInput | None] | DataFrame | Iterable[dict[str, Any]]
TextInputs = str | Iterable[str | None] | DataFrame | Iterable[dict[str, Any]]


@dataclass(frozen=True)
class DecodedAd:
    """An advertisement whose image is decoded and downscaled, and whose text is known."""

    name: str | None
    page: int | None
    image: Image.Image | None
    text: str


def is_single_ad(images: ImageInputs | None, texts: TextInputs | None) -> bool:
    """Return whether the arguments are one image, one text, or one of each."""
    if not isinstance(texts, str | None):
        return False
    return images is None or (_is_scalar(images) and not is_collection(images))


def create_entries(
    images: ImageInputs | None, texts: TextInputs | None, columns: Columns = AD_COLUMNS
) -> Iterable[Entry]:
    """Return an entry for each advertisement, as a stream if `images` names files or tables.

    Raises:
        TropeError: there is no input, or the texts do not match the images one to one.
    """
    if images is None and texts is None:
        raise TropeError(
            "There is nothing to detect. Give an image, a directory, a table or `text`."
        )
    if texts is None:
        return iter_ads([images] if _is_scalar(images) else images, columns)
    if images is None and is_in_memory_table(texts):
        return iter_table_entries(texts, columns)  # type: ignore[arg-type]
    if not (is_in_memory_table(images) or is_in_memory_table(texts)):
        text_list = _list_cells(texts)
        image_list = [None] * len(text_list) if images is None else _list_cells(images)
        has_collection = any(image is not None and is_collection(image) for image in image_list)
        if len(image_list) == len(text_list) and not has_collection:
            return [Entry(*pair) for pair in zip(image_list, text_list, strict=True)]
    raise TropeError(
        "Each text needs its own image. Give as many of each, or a table with both columns."
    )


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Image.Image | EncodedImage)


def _list_cells(values: Any) -> Sequence[Any]:
    """List a scalar or a column, with None for a DataFrame's missing values."""
    if _is_scalar(values):
        return [values]
    cells = []
    for value in values.to_pylist() if hasattr(values, "to_pylist") else values:
        if isinstance(value, int | float) and value == value:  # NaN is unequal to itself
            value = str(value)
        cells.append(value if _is_scalar(value) else None)
    return cells
