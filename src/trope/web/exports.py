"""Results as files to download."""

import io
import tempfile
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from PIL import Image

from trope.data import writers
from trope.data.report.options import ReportOptions
from trope.data.report.writer import write_report
from trope.data.rows import Row
from trope.detection.detector import Detector
from trope.detection.method_note import describe_detector

DEFAULT_REPORT_TITLE = "Metaphor in advertisements"
TABLE_MEDIA_TYPES = {
    "verdicts.csv": "text/csv",
    "verdicts.xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def encode_png(image: Image.Image) -> bytes:
    """Return a figure as a PNG file."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def encode_table(file_name: str, rows: Sequence[Row]) -> bytes:
    """Return `rows` in the format of `file_name`, without their heat maps."""
    table_rows = [dict(row) for row in rows]
    for row in table_rows:
        row.pop("heat_map", None)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, file_name)
        writers.save_table(path, table_rows)
        return path.read_bytes()


def encode_report(
    rows: Iterable[Row], title: str, detector: Detector, ocr_row_indices: Container[int]
) -> bytes:
    """Return the HTML report that `trope detect` would write.

    Args:
        rows: the results, with an `EncodedImage` as each `image`.
        title: the report's title. A blank one selects `DEFAULT_REPORT_TITLE`.
        detector: the detector, whose accuracy and licence the report states.
        ocr_row_indices: the rows whose text was read by OCR.
    """
    options = ReportOptions(
        title=title.strip() or DEFAULT_REPORT_TITLE,
        method=describe_detector(detector),
        ocr_row_indices=ocr_row_indices,
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        write_report(path, rows, options)
        return path.read_bytes()
