"""Rows from Arrow record batches: Parquet files, Arrow tables and Hugging Face data sets."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from trope.data.images import FORMATS, PDF_SIGNATURE, EncodedImage
from trope.data.input_file import InputFile
from trope.data.rows import (
    NumberedRows,
    Row,
    deduplicate_column_names,
    normalize_cell,
    normalize_column_name,
)
from trope.errors import TropeError

BATCH_ROW_COUNT = 1024
IMAGE_BATCH_ROW_COUNT = 32


def iter_parquet_rows(file: InputFile) -> NumberedRows:
    """Yield the rows of a Parquet file, holding one batch in memory at a time."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file.path, pre_buffer=False, buffer_size=1 << 20) as reader:
            has_images = any("binary" in str(field.type) for field in reader.schema_arrow)
            batch_size = IMAGE_BATCH_ROW_COUNT if has_images else BATCH_ROW_COUNT
            batches = reader.iter_batches(batch_size, use_threads=False)
            yield from iter_arrow_rows(batches, file.name)
    except ArrowException:
        raise TropeError(f"{file.name} is not a Parquet file. Save it again.") from None


def iter_arrow_rows(batches: Iterable[Any], path: Path) -> NumberedRows:
    """Yield the rows of Arrow record batches or tables, numbered from 1.

    Args:
        batches: Batches with one schema.
        path: The table's name, from which embedded images are named.
    """
    row_count = 0
    for batch in batches:
        yield from enumerate(_convert_batch(batch, path, row_count + 1), row_count + 1)
        row_count += batch.num_rows


def _convert_batch(batch: Any, path: Path, first_row_number: int) -> Iterator[Row]:
    from pyarrow import types

    class_names = _get_class_names(batch.schema)
    columns = []
    for field, column in zip(batch.schema, batch.columns, strict=True):
        cells = column.to_pylist()
        if field.name in class_names:
            cells = [class_names[field.name].get(cell) for cell in cells]
        elif not (types.is_string(field.type) or types.is_integer(field.type)):
            cells = [
                extract_image(normalize_cell(cell), field.name, path, row_number)
                for row_number, cell in enumerate(cells, first_row_number)
            ]
        columns.append(cells)
    names = deduplicate_column_names(batch.schema.names)
    for row_cells in zip(*columns, strict=True):
        yield dict(zip(names, row_cells, strict=True))


def _get_class_names(schema: Any) -> dict[str, dict[int, str]]:
    """Return the class names of each Hugging Face `ClassLabel` column. Indices are arbitrary."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    class_names = {}
    for name, feature in metadata.get("info", {}).get("features", {}).items():
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            class_names[name] = dict(enumerate(feature["names"]))
    return class_names


def extract_image(cell: Any, title: str, path: Path, row_number: int) -> Any:
    """Convert a Hugging Face image struct, or an image's bytes, and return other cells unchanged.

    Args:
        cell: A result of `normalize_cell`.
        title: The column. In `image`, damaged content is an image too, so that its row fails.
        path: The table, from which the image is named.
        row_number: The row, likewise.

    Returns:
        An `EncodedImage`, or the struct's path if it has no bytes.
    """
    content = cell
    if isinstance(cell, dict) and "bytes" in cell and cell.keys() <= {"bytes", "path"}:
        content = cell["bytes"] or cell.get("path")
    if not isinstance(content, bytes):
        return content
    if not _is_image_content(content):
        with suppress(UnicodeDecodeError):
            return content.decode()  # Some writers store strings in binary columns.
        if normalize_column_name(title) != "image":
            return content.hex()
    return EncodedImage(content, f"{path}#{row_number}")


def _is_image_content(content: bytes) -> bool:
    with suppress(Exception), Image.open(io.BytesIO(content), formats=FORMATS):
        return True
    return content.startswith(PDF_SIGNATURE)
