"""Builders of image and PDF files for tests."""

import io
import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SLOGAN = "Coffee is your\nmorning battery"


def render_text(text=SLOGAN, color="black", background="white", size=(480, 240), mode="RGB"):
    image = Image.new(mode, size, background)
    draw_text(image, text, (30, 30), color)
    return image


def draw_text(image, text, position, color="black"):
    ImageDraw.Draw(image).text(position, text, color, ImageFont.load_default(44), spacing=20)


def create_texture(size=(320, 240), seed=0):
    """Return smooth random colors, which compress like a photograph."""
    cells = np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def encode_image(image, image_format, **save_options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **save_options)
    return buffer.getvalue()


def encode_frames(frames, image_format, **save_options):
    options = {"save_all": True, "append_images": frames[1:], **save_options}
    return encode_image(frames[0], image_format, **options)


def insert_png_chunk(png, chunk_type, data, crc=None):
    """Insert a chunk after the header."""
    crc = zlib.crc32(chunk_type + data) if crc is None else crc
    chunk = len(data).to_bytes(4) + chunk_type + data + crc.to_bytes(4)
    return png[:33] + chunk + png[33:]


def insert_jpeg_segment(jpeg, marker, data):
    """Insert a segment after the start marker."""
    return jpeg[:2] + bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data + jpeg[2:]


def create_form_pdf(value):
    """Return a blank page with one text field, whose appearance the viewer must generate."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]/NeedAppearances true"
        "/DR<</Font<</Helv 5 0 R>>>>>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Annots[4 0 R]>>",
        "<</Type/Annot/Subtype/Widget/FT/Tx/T(slogan)/F 4/P 3 0 R/Rect[20 80 380 130]"
        f"/DA(/Helv 24 Tf 0 g)/V({value})>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = "".join(f"{number} 0 obj{text}endobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()
