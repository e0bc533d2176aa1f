"""Repairing files whose pixels are intact but which Pillow refuses.

Pillow's own switches for this (`LOAD_TRUNCATED_IMAGES`, `MAX_TEXT_CHUNK`) are process wide, and
the first also accepts a file that lost most of its pixels.
"""

import io
import random
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageChops

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND")
PNG_CHUNK_OVERHEAD = 12  # length, type and CRC

JPEG_START, JPEG_END, JPEG_SCAN_START = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
JPEG_APP0, JPEG_APP14, JPEG_APP15, JPEG_RST0 = 0xE0, 0xEE, 0xEF, 0xD0
# A row of blocks is at most 16 pixels high, and chroma upsampling reaches one pixel above it.
JPEG_BLOCK_ROW_HEIGHT = 17
MAX_LOST_FRACTION = 0.04
MAX_LOST_BLOCK_ROW_AREA_FRACTION = 0.1


def iter_repaired_files(content: bytes) -> Iterator[bytes]:
    """Yield repaired versions of a PNG or JPEG file, the least altered first.

    Metadata is dropped, at first except for EXIF, which holds the orientation. A JPEG that ends
    early is terminated, provided that at most a thin strip at its bottom is lost.
    """
    for keep_exif in (True, False):
        if content.startswith(PNG_SIGNATURE):
            yield _strip_png_metadata(content, keep_exif)
        elif content.startswith(JPEG_START):
            stripped = _strip_jpeg_metadata(content, keep_exif)
            yield stripped
            if _is_nearly_complete_jpeg(stripped):
                yield stripped + JPEG_END


def _strip_png_metadata(content: bytes, keep_exif: bool) -> bytes:
    chunks = [PNG_SIGNATURE]
    offset = len(PNG_SIGNATURE)
    while offset + PNG_CHUNK_OVERHEAD <= len(content):
        data_length = int.from_bytes(content[offset : offset + 4])
        chunk = content[offset : offset + PNG_CHUNK_OVERHEAD + data_length]
        chunk_type = chunk[4:8]
        is_intact_exif = chunk_type == b"eXIf" and zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]
        if chunk_type in PNG_PIXEL_CHUNKS or (keep_exif and is_intact_exif):
            chunks.append(chunk)
        offset += len(chunk)
    return b"".join(chunks)


def _strip_jpeg_metadata(content: bytes, keep_exif: bool) -> bytes:
    segments = [JPEG_START]
    offset = len(JPEG_START)
    while True:
        marker = content[offset : offset + 2]
        if len(marker) < 2 or marker[0] != 0xFF or marker == JPEG_SCAN_START:
            return b"".join(segments) + content[offset:]
        segment_length = 2 + int.from_bytes(content[offset + 2 : offset + 4])
        segment = content[offset : offset + segment_length]
        # APP14 declares the color transform, so it is not metadata.
        is_metadata = JPEG_APP0 <= marker[1] <= JPEG_APP15 and marker[1] != JPEG_APP14
        if not is_metadata or (keep_exif and segment[4:8] == b"Exif"):
            segments.append(segment)
        offset += segment_length


def _is_nearly_complete_jpeg(content: bytes) -> bool:
    """Decode the file with two different endings: the pixels that differ are the lost ones."""
    if not _ends_in_full_precision_scan(content):
        return False
    noise = random.Random(0).randbytes(512).replace(b"\xff", b"")
    # Restart markers keep a decoder that expects one from skipping all of the noise.
    filler = b"".join(noise + bytes([0xFF, JPEG_RST0 + index]) for index in range(8))
    try:
        terminated = Image.open(io.BytesIO(content + JPEG_END), formats=["JPEG"])
        padded = Image.open(io.BytesIO(content + b"\0" + filler + JPEG_END), formats=["JPEG"])
        lost_box = ImageChops.difference(terminated, padded).getbbox(alpha_only=False)
    except Exception:  # decoders raise almost anything on a damaged file
        return False
    if lost_box is None:
        return True
    width, height = terminated.size
    lost_width, lost_height = width - lost_box[0], height - lost_box[1]
    if terminated.info.get("progressive"):
        # Earlier scans show the lost rows, and a few bytes can cover a large blank margin.
        first_lost_row = lost_box[1] + JPEG_BLOCK_ROW_HEIGHT
        return _compute_detail_fraction(terminated, first_lost_row) <= MAX_LOST_FRACTION
    if lost_height <= JPEG_BLOCK_ROW_HEIGHT:
        return lost_width * lost_height <= MAX_LOST_BLOCK_ROW_AREA_FRACTION * width * height
    return lost_height <= MAX_LOST_FRACTION * height


def _compute_detail_fraction(image: Image.Image, first_row: int) -> float:
    """Return the share of the image's horizontal gradients that lies from `first_row` down."""
    luminance = np.asarray(image.convert("L"), np.int16)
    row_gradients = np.abs(np.diff(luminance, axis=1)).sum(axis=1)
    return row_gradients[first_row:].sum() / max(1, row_gradients.sum())


def _ends_in_full_precision_scan(content: bytes) -> bool:
    """Return false for a progressive JPEG that ends before its last coefficients and bits."""
    header_start = content.rfind(JPEG_SCAN_START) + len(JPEG_SCAN_START)
    header_end = header_start + int.from_bytes(content[header_start : header_start + 2])
    if JPEG_SCAN_START not in content or header_end >= len(content):
        return False
    last_coefficient, bit_positions = content[header_end - 2 : header_end]
    return last_coefficient == 63 and bit_positions & 0x0F == 0
