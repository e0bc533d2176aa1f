"""Opening images as a viewer displays them: upright, opaque, 8-bit RGB."""

import base64
import io
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from trope.data import image_frames, pdf
from trope.data.image_pixels import convert_to_rgb
from trope.data.image_repair import iter_repaired_files
from trope.errors import TropeError

MAX_PIXELS = 120_000_000
MAX_BYTES = 1_000_000_000
PDF_SIGNATURE = b"%PDF"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEAT_MAP_COLOR = (255, 48, 0)
HEAT_MAP_MAX_OPACITY = 0.6

pillow_heif.register_heif_opener()
Image.init()
# EPS is a program, which Pillow runs in Ghostscript, and IPTC can wrap it. The others are not
# still raster images.
_EXCLUDED_FORMATS = ("EPS", "IPTC", "BUFR", "GRIB", "HDF5", "FLI", "MPEG", "WMF")
FORMATS = tuple(name for name in Image.ID if name not in _EXCLUDED_FORMATS)
SUFFIXES = {
    suffix
    for suffix, format_name in Image.registered_extensions().items()
    if format_name in (*FORMATS, "MPO", "PDF")
}
# `MAX_PIXELS` is checked below, in every thread.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Pillow warns about malformed EXIF and MPO blocks, which do not affect the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


@dataclass(frozen=True)
class EncodedImage:
    """The content of an image or PDF file in memory, such as an image embedded in a table.

    Attributes:
        data: the bytes of the file.
        name: the name in results and error messages. It is never opened as a path.
    """

    data: bytes = field(repr=False)
    name: str | None = None

    def __str__(self) -> str:
        return self.name or "The embedded image"


ImageInput = str | os.PathLike[str] | Image.Image | EncodedImage


def open_image(source: ImageInput, page: int | None = None) -> Image.Image:
    """Decode an image, the main frame of an animation, or one page of a PDF or TIFF.

    Args:
        source: a path, a PIL image, or the content of a file.
        page: the page of a PDF or multi-page TIFF, starting at 1, by default the first. It has no
            effect on other images.

    Returns:
        A new RGB image, upright and opaque.

    Raises:
        TropeError: the file is missing, damaged, too large or not an image, or has no such page.
    """
    if isinstance(source, Image.Image):
        return _convert_pil_image(source)
    file, name = _resolve_file(source)
    page = 1 if page is None else page
    if pdf.is_pdf(source) or _read_signature(file) == PDF_SIGNATURE:
        return pdf.render_page(file, name, page)
    try:
        return _decode_file(file, name, page)
    except TropeError:
        raise
    except Exception as error:  # decoders raise almost anything on a damaged file
        return _decode_repaired_file(file, name, error)


def list_pages(source: ImageInput | None) -> Sequence[int | None]:
    """Return the values of `page` that cover all of `source` in `open_image`.

    Returns:
        The page numbers, starting at 1, of a PDF or a TIFF with several pages. `[None]` for
        anything else, including an unreadable file, whose error `open_image` raises.
    """
    if source is None or isinstance(source, Image.Image):
        return [None]
    with suppress(Exception):
        file, name = _resolve_file(source)
        signature = _read_signature(file)
        if pdf.is_pdf(source) or signature == PDF_SIGNATURE:
            return range(1, pdf.count_pages(file, name) + 1) or [None]
        if signature in TIFF_SIGNATURES:
            with _open_lazily(file) as image:
                page_count = len(image_frames.list_tiff_page_frames(image, name))
            return range(1, page_count + 1) if page_count > 1 else [None]
    return [None]


def get_image_size(source: ImageInput) -> tuple[int, int]:
    """Return the stored width and height, from the file's header where that is enough."""
    if isinstance(source, Image.Image):
        return source.size
    file, _ = _resolve_file(source)
    with suppress(Exception), _open_lazily(file) as image:
        return image.size
    return open_image(source).size


def get_image_name(source: ImageInput | None) -> str | None:
    """Return the path or name that results show for `source`, or None if it has neither."""
    if isinstance(source, EncodedImage):
        return source.name
    return None if source is None or isinstance(source, Image.Image) else os.fspath(source)


def is_image_name(path: Path) -> bool:
    """Return whether the suffix of `path` is that of a supported image format or of PDF."""
    return path.suffix.lower() in SUFFIXES


def require_file(source: str | os.PathLike[str]) -> None:
    """Raise `TropeError` unless `source` is a regular file of 1 to `MAX_BYTES` bytes."""
    if not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise TropeError(f"{source} does not exist, or is not a file. Check the path.")
    _require_valid_size(str(source), Path(source).stat().st_size)


def encode_data_url(image: Image.Image, side: int, quality: int = 85) -> str:
    """Encode an RGB image as a JPEG data URL without metadata.

    Args:
        image: the image, which is not modified.
        side: the maximum width and height in pixels.
        quality: the JPEG quality.
    """
    thumbnail = image.copy()
    thumbnail.thumbnail((side, side))
    thumbnail.info.clear()
    buffer = io.BytesIO()
    thumbnail.save(buffer, "JPEG", quality=quality)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def overlay_heat_map(image: Image.Image, heat_map: Sequence[Sequence[float]]) -> Image.Image:
    """Tint an image in proportion to a heat map.

    Args:
        image: the image, which is not modified.
        heat_map: rows of values from 0 to 1, top row first, stretched over the whole image.

    Returns:
        An RGB image of the same size, unchanged where the heat map is 0.
    """
    base = convert_to_rgb(image)
    weights = np.nan_to_num(np.asarray(heat_map, np.float32)).clip(0, 1)
    opacity = (weights * 255 * HEAT_MAP_MAX_OPACITY).round().astype(np.uint8)
    mask = Image.fromarray(opacity).resize(base.size, Image.Resampling.BILINEAR)
    return Image.composite(Image.new("RGB", base.size, HEAT_MAP_COLOR), base, mask)


def _convert_pil_image(image: Image.Image) -> Image.Image:
    if not image.width or not image.height:
        raise TropeError("The PIL image has no pixels. Give one that is at least 1x1.")
    try:
        return convert_to_rgb(image)
    except Exception as error:  # a lazily opened image is decoded only now
        cause = str(error) or "its file is closed"
        raise TropeError(f"The PIL image cannot be read ({cause}). Give its path.") from None


def _resolve_file(source: str | os.PathLike[str] | EncodedImage) -> tuple[Path | bytes, str]:
    """Validate `source`, and return its path or content and its name for error messages."""
    if isinstance(source, EncodedImage):
        _require_valid_size(str(source), len(source.data))
        return source.data, str(source)
    require_file(source)
    return Path(source), str(source)


def _require_valid_size(name: str, byte_count: int) -> None:
    if not byte_count:
        raise TropeError(f"{name} is empty. Save or copy it again.")
    if byte_count > MAX_BYTES:
        raise TropeError(f"{name} is larger than {MAX_BYTES:,} bytes. Scale it down first.")


def _read_signature(file: Path | bytes) -> bytes:
    if isinstance(file, bytes):
        return file[:4]
    with suppress(OSError), file.open("rb", buffering=0) as stream:
        return stream.read(4)
    return b""  # decoding the file reports the cause


def _open_lazily(file: Path | bytes) -> Image.Image:
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS)


def _decode_file(file: Path | bytes, name: str, page: int = 1) -> Image.Image:
    with suppress(Image.DecompressionBombError), _open_lazily(file) as image:
        if image.format == "TIFF":
            frame_indices = image_frames.list_tiff_page_frames(image, name)
            page = page if len(frame_indices) > 1 else 1
            pdf.require_page(name, page, len(frame_indices))
            image.seek(frame_indices[page - 1])
        if image.width * image.height <= MAX_PIXELS:
            if image_frames.is_animation(image):
                return image_frames.select_main_frame(image)
            return convert_to_rgb(image)
    raise TropeError(f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down first.")


def _decode_repaired_file(file: Path | bytes, name: str, error: Exception) -> Image.Image:
    """Decode a file that failed with `error`, or raise `TropeError` with that cause."""
    with suppress(OSError):
        content = file if isinstance(file, bytes) else file.read_bytes()
        for repaired in iter_repaired_files(content):
            try:
                return _decode_file(repaired, name)
            except TropeError:
                raise
            except Exception:
                continue
    if isinstance(error, UnidentifiedImageError):
        message = f"{name} is not an image. Give a JPEG, PNG, WebP, HEIC or PDF file."
    else:
        message = f"{name} cannot be read ({error}). Save or copy it again."
    raise TropeError(message) from None
