"""The card that shows one result, in the HTML report and on the page's Detect tab."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from trope.data.formatting import format_cell
from trope.data.highlighting import TextSegment, find_phrase_spans, segment_text
from trope.data.images import (
    ImageInput,
    encode_data_url,
    get_image_name,
    open_image,
    overlay_heat_map,
)
from trope.data.ocr_noise import remove_ocr_noise
from trope.data.rows import Row
from trope.data.verdicts import Verdict, get_verdict, is_detection
from trope.errors import TropeError

THUMBNAIL_QUALITY = 70
WIDE_ASPECT_RATIO = 1.6
DOMAIN_ROLES = ("target", "source")
# Shown in a position of their own, and not among the details.
_LAYOUT_COLUMNS = {"image", "page", "text", "error", "metaphor", "metaphor_probability", "literal"}
_DETECTION_LAYOUT_COLUMNS = {
    "uncertain",
    "metaphorical_words",
    *(f"{role}_candidates" for role in DOMAIN_ROLES),
}
# Of no use to a reader. Some of them hold local paths, which a shared report must not reveal.
_HIDDEN_COLUMNS = {
    "alternatives",
    "binding",
    "culture",
    "device",
    "excluded",
    "guidance",
    "heat_map",
    "keep_vehicle",
    "loras",
    "model",
    "negative_prompt",
    "parser",
    "precision",
    "preset",
    "prompt",
    "reader",
    "size",
    "steps",
}
_RANKING_COLUMNS = {"judge", "score"}
_WEIGHT_LABELS = {"picture_weight": "image weight", "words_weight": "text weight"}


@dataclass(frozen=True, kw_only=True)
class Thumbnail:
    """A card's images, as data URLs.

    Attributes:
        url: the downscaled image.
        heat_map_url: the image with the heat map over it, or None.
        is_wide: whether the two fit better one above the other than side by side.
    """

    url: str
    heat_map_url: str | None
    is_wide: bool


@dataclass(frozen=True, kw_only=True)
class Card:
    """What the `render_card` macro in cards.html shows.

    Attributes:
        name: the image's file name and page, without its directory.
        thumbnail: None if there is no readable image.
        verdict: the heading.
        metaphor_probability: the detector's probability, or None for other results.
        text_segments: the text, in which the metaphorical words are labelled.
        is_ocr_text: whether OCR read the text, which is then collapsed since it has misreadings.
        error: the cause of a failure, or an empty string.
        details: the other values by label. A value is a list of candidates, the likeliest first.
    """

    name: str
    thumbnail: Thumbnail | None
    verdict: Verdict
    metaphor_probability: float | None
    text_segments: list[TextSegment]
    is_ocr_text: bool
    error: str
    details: dict[str, list[str]]

    @property
    def markings(self) -> set[str]:
        """The markings on this card that the `render_legend` macro explains."""
        markings = {segment.label for segment in self.text_segments if segment.label}
        if self.thumbnail and self.thumbnail.heat_map_url:
            markings.add("heat_map")
        if _WEIGHT_LABELS["picture_weight"] in self.details:
            markings.add("weights")
        if self.verdict == "uncertain":
            markings.add("uncertain")
        return markings


def create_card(
    row: Row, image: ImageInput | None, thumbnail_size: int, is_ocr_text: bool = False
) -> Card:
    """Prepare a result for display.

    Args:
        row: a detection, reading, illustration or failure as a dict, with any of the input table's
            columns. Keys that an earlier version did not write may be missing.
        image: the source of the thumbnail.
        thumbnail_size: the thumbnail's maximum width and height in pixels.
        is_ocr_text: whether OCR read the row's text. Its fragments are then removed.
    """
    image_path = get_image_name(row.get("image")) or ""
    file_name = Path(image_path).name
    error = (row.get("error") or "").replace(image_path, file_name)
    page = row.get("page")
    heat_map = _get_list(row, "heat_map")
    thumbnail = None
    if image and not error:
        thumbnail = _create_thumbnail(image, page, heat_map, thumbnail_size)
    text = format_cell(row.get("text"))
    if is_ocr_text:
        text = remove_ocr_noise(text)
    marked_words = [(word, "metaphorical") for word in _get_list(row, "metaphorical_words")]
    return Card(
        name=format_cell(f"{file_name}, page {page}" if page else file_name),
        thumbnail=thumbnail,
        verdict=get_verdict(row),
        metaphor_probability=row["metaphor_probability"] if is_detection(row) else None,
        text_segments=segment_text(text, marked_words),
        is_ocr_text=is_ocr_text,
        error=format_cell(error),
        details=_collect_details(row, text),
    )


def _get_list(row: Row, column: str) -> list[Any]:
    """Return a detection's list-valued field. An input column of the same name holds a string."""
    value = row.get(column)
    return list(value) if is_detection(row) and isinstance(value, list | tuple) else []


def _collect_details(row: Row, text: str) -> dict[str, list[str]]:
    omitted_columns = _LAYOUT_COLUMNS | _HIDDEN_COLUMNS | _find_repeated_inputs(row)
    omitted_columns |= _DETECTION_LAYOUT_COLUMNS if is_detection(row) else _RANKING_COLUMNS
    details = {}
    for column, value in row.items():
        if column in omitted_columns:
            continue
        candidates = _get_list(row, f"{column}_candidates") if column in DOMAIN_ROLES else []
        if candidates:
            details[column] = [format_cell(candidate) for candidate in candidates]
        elif column in _WEIGHT_LABELS and isinstance(value, float):
            details[_WEIGHT_LABELS[column]] = [f"{value:.0%}"]
        elif cell_text := format_cell(value):
            details[column.replace("_", " ")] = [cell_text]
    # The classifier reads normalized text, so a word may have no match in the original.
    words = _get_list(row, "metaphorical_words")
    unmarked_words = [word for word in words if not find_phrase_spans(text, word)]
    if unmarked_words:
        details["metaphorical words"] = [format_cell(unmarked_words)]
    return details


def _find_repeated_inputs(row: Row) -> set[str]:
    """Return the columns from which the image or the text came, which the card already shows."""
    file_name = Path(get_image_name(row.get("image")) or "").name
    columns = set()
    for column, value in row.items():
        if not isinstance(value, str) or column in DOMAIN_ROLES:
            continue
        is_image_path = file_name and PureWindowsPath(value).name == file_name  # either slash
        if is_image_path or (is_detection(row) and value.strip() == row["text"]):
            columns.add(column)
    return columns


def _create_thumbnail(
    source: ImageInput, page: int | None, heat_map: list[list[float]], size: int
) -> Thumbnail | None:
    try:
        image = open_image(source, page)
    except TropeError:  # the file was moved after it was scored
        return None
    image.thumbnail((size, size))
    heat_map_url = None
    if heat_map:
        # On a grayscale copy, since the tint would be mistaken for an advertisement's own reds.
        overlay = overlay_heat_map(image.convert("L"), heat_map)
        heat_map_url = encode_data_url(overlay, size, THUMBNAIL_QUALITY)
    return Thumbnail(
        url=encode_data_url(image, size, THUMBNAIL_QUALITY),
        heat_map_url=heat_map_url,
        is_wide=image.width > WIDE_ASPECT_RATIO * image.height,
    )
