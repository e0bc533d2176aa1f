"""Selecting frames of multi-frame images: the pages of a TIFF, the main frame of an animation."""

import zlib
from collections import Counter
from itertools import islice

import numpy as np
from PIL import Image, ImageSequence

from trope.data.image_pixels import convert_to_rgb
from trope.data.pdf import MAX_PAGES
from trope.errors import TropeError

# The extra frames of MPO, PSD and HEIF files are previews, layers and depth maps.
ANIMATION_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
MAX_ANIMATION_FRAMES = 2000
MAX_ANIMATION_PIXELS = 500_000_000
# Browsers show a frame that declares this duration or less for `DEFAULT_FRAME_MS`.
MAX_IGNORED_FRAME_MS = 10
MIN_DETAIL_RATIO = 1.5
DEFAULT_FRAME_MS = 100
NEW_SUBFILE_TYPE_TAG = 254
THUMBNAIL_OR_MASK_BITS = 0b101


def list_tiff_page_frames(image: Image.Image, name: str) -> list[int]:
    """Return the indices of the frames of a TIFF that are pages, not thumbnails or masks.

    Args:
        image: an open TIFF. Its current frame changes.
        name: the name of the file in error messages.

    Raises:
        TropeError: the TIFF has more than `MAX_PAGES` frames.
    """
    frame_indices = []
    for index, frame in enumerate(ImageSequence.Iterator(image)):
        if index == MAX_PAGES:
            raise TropeError(f"{name} has more than {MAX_PAGES:,} pages. Split it.")
        subfile_type = frame.tag_v2.get(NEW_SUBFILE_TYPE_TAG, 0)  # type: ignore[attr-defined]
        if not subfile_type & THUMBNAIL_OR_MASK_BITS:
            frame_indices.append(index)
    return frame_indices or [0]


def is_animation(image: Image.Image) -> bool:
    """Return whether `image` has several frames that a viewer plays in sequence."""
    return image.format in ANIMATION_FORMATS and getattr(image, "is_animated", False)


def select_main_frame(animation: Image.Image) -> Image.Image:
    """Return the frame that is displayed longest, in RGB.

    Identical frames add up their durations. A blank frame is selected only if all frames are
    blank, and a tie goes to the earlier frame unless the later has clearly more detail, as when a
    slogan is being typed out. Decoding stops after
    `MAX_ANIMATION_FRAMES` frames or `MAX_ANIMATION_PIXELS` pixels.
    """
    frame_limit = MAX_ANIMATION_PIXELS // (animation.width * animation.height)
    frame_limit = min(frame_limit, MAX_ANIMATION_FRAMES)
    durations: Counter[int] = Counter()
    main_frame, best_rank = animation, (False, 0, 0.0)
    for frame in islice(ImageSequence.Iterator(animation), frame_limit):
        rgb_frame = convert_to_rgb(frame)  # loads the frame, which sets a WebP frame's duration
        checksum = zlib.crc32(rgb_frame.tobytes())
        duration = round(frame.info.get("duration") or 0)
        durations[checksum] += duration if duration > MAX_IGNORED_FRAME_MS else DEFAULT_FRAME_MS
        detail = _measure_detail(rgb_frame)
        rank = (detail > 0, durations[checksum], detail)
        if rank > best_rank:
            main_frame, best_rank = rgb_frame, (*rank[:2], MIN_DETAIL_RATIO * detail)
    return main_frame


def _measure_detail(frame: Image.Image) -> float:
    """Return the total difference between adjacent pixels, which is zero for a blank frame."""
    pixels = np.asarray(frame.convert("L"), np.int16)
    return float(sum(np.abs(np.diff(pixels, axis=axis)).sum() for axis in (0, 1)))
