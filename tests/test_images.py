"""Images open as a viewer displays them, and damaged ones are refused."""

import io
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from tests.support.images import (
    create_form_pdf,
    create_texture,
    encode_frames,
    encode_image,
    insert_jpeg_segment,
    insert_png_chunk,
    render_text,
)
from trope import TropeError
from trope.data.images import EncodedImage, list_pages, open_image, overlay_heat_map

pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Image appears to be a mal")

TEXTURE = create_texture()
PNG = encode_image(TEXTURE, "PNG")
JPEG = encode_image(TEXTURE, "JPEG")
OVERSIZED_TEXT = zlib.compress(b" " * 3_000_000)
JPEG_VARIANTS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "no subsampling": {"subsampling": 0},
    "restart rows": {"restart_marker_rows": 1},
    "restart blocks": {"restart_marker_blocks": 2},
}


def decode_content(content, page=None):
    return open_image(EncodedImage(content, "ad"), page)


def compute_mean_difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP"])
def test_path_and_bytes_give_the_decoded_pixels(tmp_path, image_format):
    content = encode_image(TEXTURE, image_format)
    (tmp_path / "misnamed.jpg").write_bytes(content)
    expected = Image.open(io.BytesIO(content)).convert("RGB").tobytes()
    assert decode_content(content).tobytes() == expected
    assert open_image(tmp_path / "misnamed.jpg").tobytes() == expected


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied_once(image_format, orientation):
    content = encode_image(TEXTURE, image_format, exif=create_exif(orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    opened = decode_content(content)
    assert compute_mean_difference(opened, expected) == 0
    assert compute_mean_difference(open_image(opened), expected) == 0


@pytest.mark.parametrize(
    ("chunk_type", "data", "crc"),
    [
        (b"eXIf", b"not a TIFF header", None),
        (b"eXIf", create_exif(6).tobytes()[6:], 1),
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + OVERSIZED_TEXT, None),
        (b"zTXt", b"Comment\0\0" + OVERSIZED_TEXT, None),
        (b"iCCP", b"profile\0\0" + OVERSIZED_TEXT, None),
        (b"tEXt", b"Comment\0wrong checksum", 1),
        (b"tEXt", b"Raw profile type exif\0\nexif\n4\nnot hexadecimal", None),
        (b"pHYs", b"\0", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_png_with_malformed_metadata_opens(chunk_type, data, crc):
    content = insert_png_chunk(PNG, chunk_type, data, crc)
    assert decode_content(content).tobytes() == TEXTURE.tobytes()


@pytest.mark.parametrize(
    ("marker", "data"),
    [
        (0xE0, b"JFIF"),
        (0xE1, b"Exif\0\0not a TIFF header"),
        (0xE1, b"Exif\0\0II*\0\xff\xff\0\0"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0garbage"),
        (0xED, b"Photoshop 3.0\08BIM\x04\x04"),
    ],
)
def test_jpeg_with_malformed_metadata_opens(marker, data):
    content = insert_jpeg_segment(JPEG, marker, data)
    assert decode_content(content).tobytes() == decode_content(JPEG).tobytes()


def test_repair_keeps_the_orientation():
    png = encode_image(TEXTURE, "PNG", exif=create_exif(6))
    jpeg = encode_image(TEXTURE, "JPEG", exif=create_exif(6))
    for content in (insert_png_chunk(png, b"zTXt", b"a\0\0" + OVERSIZED_TEXT), jpeg[:-2]):
        assert decode_content(content).size == (240, 320)


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
@pytest.mark.parametrize("missing_byte_count", [1, 2, 3, 34, 100])
def test_jpeg_without_its_last_bytes_opens(variant, missing_byte_count):
    content = encode_image(TEXTURE, "JPEG", **JPEG_VARIANTS[variant])
    opened = decode_content(content[:-missing_byte_count])
    assert compute_mean_difference(opened, decode_content(content)) < 1
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
def test_jpeg_with_a_blank_margin_opens_without_its_last_bytes(variant):
    content = encode_image(render_text(size=(520, 400)), "JPEG", **JPEG_VARIANTS[variant])
    assert compute_mean_difference(decode_content(content[:-34]), decode_content(content)) < 2


@given(st.sampled_from(list(JPEG_VARIANTS)), st.floats(0.01, 0.85))
def test_jpeg_that_lost_part_of_the_image_is_refused(variant, kept_fraction):
    content = encode_image(TEXTURE, "JPEG", **JPEG_VARIANTS[variant])
    with pytest.raises(TropeError, match=r"cannot be read|not an image"):
        decode_content(content[: int(len(content) * kept_fraction)])


def test_jpeg_that_ends_at_a_restart_or_scan_boundary_is_refused():
    restarts = encode_image(TEXTURE, "JPEG", restart_marker_rows=1)
    scans = encode_image(TEXTURE, "JPEG", progressive=True)
    second_scan = scans.index(b"\xff\xda", scans.index(b"\xff\xda") + 2)
    for content in (restarts[: restarts.index(b"\xff\xd3")], scans[:second_scan]):
        with pytest.raises(TropeError, match="truncated"):
            decode_content(content)


def test_png_may_lack_its_end_chunk_but_not_its_pixels():
    assert decode_content(PNG[:-12]).tobytes() == TEXTURE.tobytes()
    with pytest.raises(TropeError, match="truncated"):
        decode_content(PNG[: len(PNG) * 9 // 10])


def test_unreadable_in_memory_images_raise_trope_errors():
    with pytest.raises(TropeError, match="embedded image is empty"):
        open_image(EncodedImage(b""))
    with pytest.raises(TropeError, match="ad is not an image"):
        decode_content(b"plain text")
    with pytest.raises(TropeError, match="truncated"):
        open_image(Image.open(io.BytesIO(PNG[:2000])))


@pytest.mark.parametrize("image_format", ["TIFF", "PDF"])
def test_every_page_is_listed_and_opened(tmp_path, image_format):
    colors = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    content = encode_frames([Image.new("RGB", (64, 48), color) for color in colors], image_format)
    (tmp_path / "scan").write_bytes(content)
    for source in (tmp_path / "scan", EncodedImage(content)):
        assert list(list_pages(source)) == [1, 2, 3]
        for page, color in enumerate(colors, 1):
            assert open_image(source, page).getpixel((30, 30)) == pytest.approx(color, abs=3)
        for page in (0, 4):
            with pytest.raises(TropeError, match=f"has no page {page}"):
                open_image(source, page)


def test_tiff_thumbnail_is_not_a_page(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as writer:
        for image, subfile_type in ((TEXTURE.reduce(8), 1), (TEXTURE, 0)):
            image.save(writer, "TIFF", tiffinfo={254: subfile_type})
            writer.newFrame()
    assert list_pages(tmp_path / "a.tif") == [None]
    assert open_image(tmp_path / "a.tif").size == TEXTURE.size


def test_other_sources_have_no_pages(tmp_path):
    broken = [EncodedImage(b"%PDF-broken"), EncodedImage(b"II*\0broken"), tmp_path / "missing.pdf"]
    for source in (None, TEXTURE, EncodedImage(PNG), tmp_path, *broken):
        assert list_pages(source) == [None]


def test_pdf_form_fields_are_rendered():
    assert decode_content(create_form_pdf("")).convert("L").getextrema() == (255, 255)
    assert decode_content(create_form_pdf("Coffee")).convert("L").getextrema() == (0, 255)


@pytest.mark.parametrize("image_format", ["GIF", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("texts", "durations"),
    [
        (["", "Main", "Other"], [100, 2000, 300]),
        (["Other words here", "More", "Main"], [500, 500, 900]),
        (["Main", "Other"], [900, 500]),
        (["", "Main"], [3000, 500]),
        (["", "M", "Main"], [0, 0, 0]),
        (["Main", "Other", "Main"], [400, 600, 400]),
    ],
)
def test_animation_opens_at_its_main_frame(image_format, texts, durations):
    frames = [render_text(text) for text in texts]
    content = encode_frames(frames, image_format, duration=durations, lossless=True)
    assert compute_mean_difference(decode_content(content), render_text("Main")) < 0.05


@pytest.mark.parametrize(("color", "expected_background"), [("black", 255), ("white", 0)])
def test_transparency_is_filled_with_the_opposite_of_the_artwork(color, expected_background):
    image = render_text(color=color, background=(0, 0, 0, 0), mode="RGBA")
    assert open_image(image).getpixel((0, 0)) == (expected_background,) * 3


def test_heat_map_tints_only_its_hot_region():
    image = Image.new("RGB", (120, 60), "blue")
    overlay = overlay_heat_map(image, ((0, 0, 1), (0, 0, 0)))
    red, _, blue = overlay.getpixel((119, 0))
    assert overlay.size == image.size and red > blue > 0
    assert overlay.getpixel((0, 0)) == overlay.getpixel((119, 59)) == (0, 0, 255)
    assert image.getpixel((119, 0)) == (0, 0, 255)
