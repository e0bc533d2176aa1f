"""Converting a decoded image to upright, opaque, 8-bit RGB."""

import numpy as np
from PIL import ExifTags, Image, ImageStat

EXIF_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
ORIENTATION_INFO_KEYS = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")

BLACK, WHITE = 0, 255
GRAY_LEVELS = (128, 160, 96, 192, 64)
LIGHT_ARTWORK_LUMINANCE = 200
MIN_CONTRAST = 48
MAX_HIDDEN_OUTLINE_FRACTION = 0.02
OUTLINE_WIDTH = 2
OUTLINE_SAMPLE_SIDE = 1024


def convert_to_rgb(image: Image.Image) -> Image.Image:
    """Return a new RGB image with the EXIF orientation applied and transparency filled in."""
    image.load()
    image = _apply_orientation(image)
    if image.mode.startswith(("I", "F")):  # convert() would clip these to white or black
        image = _scale_to_8_bits(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    level = _choose_background_level(image)
    background = Image.new("RGBA", image.size, (level, level, level, 255))
    return Image.alpha_composite(background, image).convert("RGB")


def _apply_orientation(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, this never serializes the EXIF block, which can fail."""
    try:
        transposition = EXIF_TRANSPOSITIONS[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:  # no orientation, or a malformed EXIF block, which raises almost anything
        return image
    upright = image.transpose(transposition)
    for key in ORIENTATION_INFO_KEYS:  # so that converting the result does not rotate it again
        upright.info.pop(key, None)
    return upright


def _scale_to_8_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(image, np.float32))
    maximum = values.max()
    white_level = next((level for level in (1, 255, 65535) if maximum <= level), maximum)
    scaled = values * (255 / white_level)
    return Image.fromarray(scaled.round().clip(0).astype(np.uint8))


def _choose_background_level(image: Image.Image) -> int:
    """Return the gray level of a background against which the RGBA artwork stays visible.

    White is preferred, or black for light artwork. Artwork with both dark and light outlines,
    such as black text beside a white logo, gets a gray.
    """
    luminance, alpha = image.convert("L"), image.getchannel("A")
    if alpha.getextrema() in ((0, 0), (255, 255)):
        return WHITE
    is_light = ImageStat.Stat(luminance, alpha).mean[0] > LIGHT_ARTWORK_LUMINANCE
    levels = (BLACK, WHITE, *GRAY_LEVELS) if is_light else (WHITE, BLACK, *GRAY_LEVELS)
    outline = _sample_outline_luminance(luminance, alpha)
    hidden_counts = {}
    for level in levels:
        hidden_counts[level] = np.count_nonzero(abs(outline - level) < MIN_CONTRAST)
        if hidden_counts[level] <= MAX_HIDDEN_OUTLINE_FRACTION * len(outline):
            return level
    return min(levels, key=hidden_counts.__getitem__)


def _sample_outline_luminance(luminance: Image.Image, alpha: Image.Image) -> np.ndarray:
    """Return the luminance of the visible pixels that border on much more transparent ones."""
    stride = max(1, min(alpha.size) // OUTLINE_SAMPLE_SIDE)
    opacity = np.asarray(alpha)[::stride, ::stride]
    padded = np.pad(opacity, OUTLINE_WIDTH, mode="edge")
    inner, span = slice(OUTLINE_WIDTH, -OUTLINE_WIDTH), 2 * OUTLINE_WIDTH
    vertical_minimum = np.minimum(padded[:-span, inner], padded[span:, inner])
    horizontal_minimum = np.minimum(padded[inner, :-span], padded[inner, span:])
    borders_transparency = np.minimum(vertical_minimum, horizontal_minimum) < opacity // 2
    is_outline = borders_transparency & (opacity >= MIN_CONTRAST)
    return np.asarray(luminance)[::stride, ::stride][is_outline].astype(np.int16)
