"""Optical character recognition of English and Chinese text, in any orientation.

It runs the PP-OCR networks that RapidOCR's wheel holds. RapidOCR itself takes longer to import
than to read an advertisement.
"""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from trope.errors import ModelError
from trope.models import registry
from trope.models.onnx_runtime.graph import create_session
from trope.models.text_lines import TextLine, estimate_image_rotation, sort_in_reading_order

PIPELINE_VERSION = 3
"""Part of the fingerprint. Increase it whenever the same file may give a different text."""
PACKAGE = "rapidocr"
DETECTION_MODEL = "PP-OCRv6_det_small.onnx"
RECOGNITION_MODEL = "PP-OCRv6_rec_small.onnx"
ORIENTATION_MODEL = "ch_ppocr_mobile_v2.0_cls_mobile.onnx"
MAX_SHORT_SIDE = 1088
"""Lines are cropped from the image at up to twice this size, and are found at a smaller one."""
MIN_SIDE = 8
MAX_ASPECT_RATIO = 512
LineReader = Callable[[np.ndarray], list[TextLine]]


class OcrEngine:
    """Reads the text in images. It is thread safe, and loads its models on first use."""

    def __init__(self) -> None:
        self._line_reader: LineReader | None = None
        self._load_lock = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        """A string that changes whenever the same file may give a different text."""
        return f"{PACKAGE} {distribution(PACKAGE).version}, pipeline {PIPELINE_VERSION}"

    def read_text(self, image: Image.Image) -> str:
        """Recognize upright, sideways, upside-down and vertical text.

        Args:
            image: an RGB image, as `open_image` returns it.

        Returns:
            The lines in reading order, separated by newlines. Columns of vertical text are read
            right to left. The string is empty if the image has no text.

        Raises:
            ModelError: the installed RapidOCR lacks one of the networks.
        """
        short_side, long_side = sorted(image.size)
        if short_side < max(MIN_SIDE, long_side / MAX_ASPECT_RATIO):  # too thin for a character
            return ""
        read_lines = self._load_line_reader()
        reduced = image.reduce(max(1, short_side // MAX_SHORT_SIDE))
        bgr_bytes = reduced.tobytes("raw", "BGR")
        pixels = np.frombuffer(bgr_bytes, np.uint8).reshape(reduced.height, reduced.width, 3)
        lines = read_lines(pixels)
        quarter_turns = estimate_image_rotation(lines)
        if quarter_turns:
            # Short words, whose boxes do not show their orientation, and lines that were split
            # between tiles need a second pass.
            lines = read_lines(np.ascontiguousarray(np.rot90(pixels, quarter_turns)))
        return "\n".join(line.text for line in sort_in_reading_order(lines))

    def _load_line_reader(self) -> LineReader:
        with self._load_lock:
            if self._line_reader is None:
                self._line_reader = _create_line_reader()
            return self._line_reader


def get_ocr_engine() -> OcrEngine:
    """Return the shared engine, which `trope.unload_models` frees."""
    return registry.get_or_create(OcrEngine, None, OcrEngine)


def _create_line_reader() -> LineReader:
    # These import OpenCV.
    from trope.models.text_detection import detect_text_boxes
    from trope.models.text_recognition import LineRecognizer

    detect_boxes = partial(detect_text_boxes, _load_network(DETECTION_MODEL))
    recognizer = LineRecognizer(_load_network(RECOGNITION_MODEL), _load_network(ORIENTATION_MODEL))
    return lambda pixels: recognizer.read_lines(pixels, detect_boxes(pixels))


def _load_network(name: str) -> Any:
    path = Path(str(distribution(PACKAGE).locate_file(f"{PACKAGE}/models/{name}")))
    if not path.is_file():
        raise ModelError(f"The OCR model {path} is missing. Install {PACKAGE} 3.10 again.")
    # One thread for each image uses the cores better than several threads for one image.
    return create_session(path, thread_count=1)
