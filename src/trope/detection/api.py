"""`trope.detect`."""

import os
from pathlib import Path
from typing import overload

from trope import files
from trope.config import Chat
from trope.data.images import ImageInput
from trope.detection import storage
from trope.detection.detector import Detector
from trope.detection.inputs import ImageInputs, TextInputs, is_single_ad
from trope.detection.record import Detection
from trope.models import registry
from trope.records import Failure, unwrap_single_result

DetectorInput = Detector | str | os.PathLike[str] | None


@overload
def detect(
    image: ImageInput | None = None,
    text: str | None = None,
    *,
    detector: DetectorInput = None,
    explain: bool = False,
    vision: Chat | None = None,
    ocr: bool = True,
    device: str = "auto",
    precision: str = "auto",
) -> Detection: ...
@overload
def detect(
    image: ImageInputs | None = None,
    text: TextInputs | None = None,
    *,
    detector: DetectorInput = None,
    explain: bool = False,
    vision: Chat | None = None,
    ocr: bool = True,
    image_column: str | None = None,
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Detection | Failure]: ...
def detect(
    image: ImageInputs | None = None,
    text: TextInputs | None = None,
    *,
    detector: DetectorInput = None,
    explain: bool = False,
    vision: Chat | None = None,
    ocr: bool = True,
    image_column: str | None = None,
    text_column: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Detection | list[Detection | Failure]:
    """Say whether an advertisement is a metaphor, and give its sentiment.

    Args:
        image: a path or a PIL image, a list of those, a directory, or a table in a file or in
            memory.
        text: a text for each image, or texts alone. Where there is none, OCR reads the image.
        detector: a `Detector`, or a directory that `train` wrote. By default, the one that comes
            with trope.
        explain: return `ExplainedDetection`s, with source, target, heat map and marked words.
        vision: with `explain`, a served vision model that describes each advertisement.
        ocr: whether OCR reads an image that has no text. If not, the image alone is judged, which
            is faster.
        image_column: the table's column that holds the images.
        text_column: the table's column that holds the texts.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "float32", "bfloat16" or "float16".

    Returns:
        For one image, one text or one of each, a `Detection`. Otherwise a list in the input's
        order, with a `Failure` for each row that failed.

    Raises:
        TropeError: the single advertisement, a table or a model cannot be read.
    """
    results = get_detector(detector, device, precision).predict(
        image,
        text,
        explain=explain,
        vision=vision,
        ocr=ocr,
        image_column=image_column,
        text_column=text_column,
    )
    return unwrap_single_result(results) if is_single_ad(image, text) else results


def get_detector(
    detector: DetectorInput, device: str = "auto", precision: str = "auto"
) -> Detector:
    """Return a `Detector` as it is, or the cached one for a directory's current files."""
    if isinstance(detector, Detector):
        return detector
    directory = storage.DEFAULT_DIRECTORY if detector is None else Path(detector)
    state = files.get_file_state(
        directory / storage.METADATA_FILE, directory / storage.WEIGHTS_FILE
    )
    return registry.get_or_create(
        Detector,
        (directory.absolute(), state, device, precision),
        lambda: Detector.from_pretrained(directory, device=device, precision=precision),
        is_stale=lambda cached: cached.predictor.has_changed_encoders(),
    )
