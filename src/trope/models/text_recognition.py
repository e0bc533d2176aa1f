"""Reading the lines of text that were found in an image, whichever way up they are."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from trope.models.text_detection import create_network_input
from trope.models.text_lines import TextLine
from trope.parallel import map_parallel

LINE_HEIGHT = 48
ORIENTATION_INPUT_WIDTH = 192
MIN_LINE_ASPECT_RATIO = 1.5
"""A box is a column if its height is at least this multiple of its width."""
MIN_CONFIDENCE = 0.5
UPRIGHT_CONFIDENCE = 0.98
"""A line that is recognized with this confidence counts as upright, unless another is not."""
MIN_FLIPPED_CONFIDENCE = 0.85
CERTAIN_FLIP_PROBABILITY = 0.9
BLANK_INDEX = 0


class _Recognition(NamedTuple):
    text: str
    confidence: float
    is_flipped: bool = False


class LineRecognizer:
    """A CTC recognition network, and a classifier of upside-down lines. It is thread safe."""

    def __init__(self, recognition_session: Any, orientation_session: Any) -> None:
        self._recognition_session = recognition_session
        self._orientation_session = orientation_session
        metadata = recognition_session.get_modelmeta().custom_metadata_map
        self._characters = ["", *metadata["character"].splitlines(), " "]

    def read_lines(self, pixels: np.ndarray, boxes: list[np.ndarray]) -> list[TextLine]:
        """Return the legible lines among the `boxes` of the BGR image `pixels`, in order."""
        crops = [_crop_box(pixels, box) for box in boxes]
        horizontal_crops = [np.rot90(crop) if _is_vertical(crop) else crop for crop in crops]
        recognitions = self._recognize_crops(horizontal_crops)
        lines = []
        for box, crop, recognition in zip(boxes, crops, recognitions, strict=True):
            text, confidence, is_flipped = recognition
            if text.strip() and confidence >= MIN_CONFIDENCE:
                is_column = len(text) > 1 and _is_vertical(crop)
                quarter_turns = 1 if is_column else 0
                if is_flipped:
                    quarter_turns += 2
                lines.append(TextLine(text, box, quarter_turns))
        return lines

    def _recognize_crops(self, crops: list[np.ndarray]) -> list[_Recognition]:
        """Recognize each crop, and check the orientation of those that are read poorly."""
        recognitions = map_parallel(self._recognize_crop, crops)
        confident_indices = []
        for index, crop in enumerate(crops):
            if recognitions[index].confidence >= UPRIGHT_CONFIDENCE:
                confident_indices.append(index)
            elif self._estimate_flip_probability(crop) > 0.5:
                recognitions[index] = self._flip_if_better(crop, recognitions[index])
        if any(recognition.is_flipped for recognition in recognitions):
            # Capitals can be confident either way up: "NOW ON" upside down reads "NO MON".
            for index in confident_indices:
                if self._estimate_flip_probability(crops[index]) > CERTAIN_FLIP_PROBABILITY:
                    recognitions[index] = self._flip_if_better(crops[index], recognitions[index])
        return recognitions

    def _flip_if_better(self, crop: np.ndarray, original: _Recognition) -> _Recognition:
        """The orientation classifier has false positives, so the recognizer decides."""
        flipped = self._recognize_crop(np.rot90(crop, 2))
        if flipped.confidence > max(original.confidence, MIN_FLIPPED_CONFIDENCE):
            return flipped._replace(is_flipped=True)
        return original

    def _recognize_crop(self, crop: np.ndarray) -> _Recognition:
        height, width, _ = crop.shape
        input_width = max(LINE_HEIGHT, round(LINE_HEIGHT * width / height))
        inputs = create_network_input(crop, input_width, LINE_HEIGHT)
        probabilities = self._recognition_session.run(None, {"x": inputs})[0][0]
        indices = probabilities.argmax(1)
        is_character = (indices != BLANK_INDEX) & (np.diff(indices, prepend=BLANK_INDEX) != 0)
        if not is_character.any():
            return _Recognition("", 0)
        character_indices = indices[is_character]
        text = "".join(self._characters[index] for index in character_indices)
        return _Recognition(text, float(probabilities[is_character, character_indices].mean()))

    def _estimate_flip_probability(self, crop: np.ndarray) -> float:
        height, width, _ = crop.shape
        if width < MIN_LINE_ASPECT_RATIO * height:  # a logo or one character, plausible either way
            return 0
        # The classifier cannot read a squeezed line, so it gets the middle of a long one.
        kept_width = min(width, height * ORIENTATION_INPUT_WIDTH // LINE_HEIGHT)
        left = (width - kept_width) // 2
        input_width = LINE_HEIGHT * kept_width // height
        inputs = np.zeros((1, 3, LINE_HEIGHT, ORIENTATION_INPUT_WIDTH), np.float32)
        middle = crop[:, left : left + kept_width]
        inputs[..., :input_width] = create_network_input(middle, input_width, LINE_HEIGHT)
        _, flip_probability = self._orientation_session.run(None, {"x": inputs})[0][0]
        return float(flip_probability)


def _crop_box(pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the quadrilateral of `corners` as an upright rectangle."""
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = int(max(top, bottom, 1)), int(max(left, right, 1))
    rectangle = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    transform = cv2.getPerspectiveTransform(corners, rectangle)
    return cv2.warpPerspective(pixels, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _is_vertical(crop: np.ndarray) -> bool:
    height, width, _ = crop.shape
    return height >= MIN_LINE_ASPECT_RATIO * width
