"""Hashing the images of a data set, and checking cheaply that each can be decoded."""

import hashlib
import io
from pathlib import Path

from PIL import Image

from trope.data import images
from trope.data.images import EncodedImage, ImageInput
from trope.errors import TropeError

JPEG_END_MARKER = b"\xff\xd9"


def hash_readable_image(image: ImageInput, page: int | None) -> bytes:
    """Return the SHA-256 digest of an image's file or pixels, which differs between pages.

    Raises:
        TropeError: The image is missing or cannot be decoded.
    """
    if isinstance(image, Image.Image):
        pixels = images.open_image(image)
        return hashlib.sha256(repr(pixels.size).encode() + pixels.tobytes()).digest()
    content = image.data if isinstance(image, EncodedImage) else _read_file(Path(image))
    if not _is_intact(content):
        images.open_image(image, page)
    digest = hashlib.sha256(content)
    if page and page > 1:
        digest.update(f"page {page}".encode())
    return digest.digest()


def _read_file(path: Path) -> bytes:
    images.require_file(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise TropeError(f"{path} cannot be read ({error.strerror}).") from None


def _is_intact(content: bytes) -> bool:
    """Check the structure of the common formats, which costs far less than decoding them."""
    try:
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP")) as image:
            image.verify()  # PNG's checksums. Opening a WebP file checks its length.
            if image.width * image.height > images.MAX_PIXELS:
                return False
            return image.format in ("PNG", "WEBP") or content.endswith(JPEG_END_MARKER)
    except Exception:  # Decoders raise almost anything on a damaged file.
        return False
