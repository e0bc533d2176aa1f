"""Text is read in any orientation and on any background."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from tests.support.images import SLOGAN, create_form_pdf, draw_text, render_text
from trope.data.images import EncodedImage, open_image
from trope.models.ocr import OcrEngine, get_ocr_engine

VERTICAL_CHINESE = Path(__file__).parent / "fixtures" / "images" / "vertical_chinese.png"
COLUMNS = "时间是一条河流\n带走所有烦恼\n留下美好回忆"
TRANSPARENT = (0, 0, 0, 0)


def read_text(source):
    return get_ocr_engine().read_text(open_image(source))


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_rotated_image_reads_like_the_upright_one(angle):
    assert read_text(render_text().rotate(angle, expand=True)) == SLOGAN


@pytest.mark.parametrize("angle", [0, 180])
@pytest.mark.parametrize("text", ["SALE\nNOW ON", "HOT NEWS\nSOON"])
def test_capitals_that_are_legible_upside_down_are_read_upright(text, angle):
    assert read_text(render_text(text).rotate(angle)) == text


@pytest.mark.parametrize("angle", [0, 180])
def test_vertical_columns_are_read_right_to_left(angle):
    assert read_text(Image.open(VERTICAL_CHINESE).rotate(angle)) == COLUMNS


def test_vertical_columns_keep_their_position_among_horizontal_lines():
    poster = render_text("Green tea", size=(360, 600))
    poster.paste(Image.open(VERTICAL_CHINESE).convert("RGB"), (30, 100))
    draw_text(poster, "Order today", (30, 520))
    assert read_text(poster) == f"Green tea\n{COLUMNS}\nOrder today"


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_one_rotated_line_is_read_among_upright_ones(angle):
    poster = render_text(size=(480, 540))
    label = render_text("Fresh daily", size=(300, 110))
    poster.paste(label.rotate(angle, expand=True), (90, 210))
    assert read_text(poster) == f"{SLOGAN}\nFresh daily"


@pytest.mark.parametrize(
    ("text_color", "logo_color"), [("black", "white"), ("white", "black"), ("#eee", "#c22")]
)
def test_text_on_transparency_is_read_beside_a_larger_logo(text_color, logo_color):
    image = render_text(color=text_color, background=TRANSPARENT, size=(480, 420), mode="RGBA")
    ImageDraw.Draw(image).rectangle((20, 200, 460, 400), logo_color)
    assert read_text(image) == SLOGAN


def test_dark_and_light_text_on_transparency_are_both_read():
    image = render_text("Coffee is your", background=TRANSPARENT, mode="RGBA")
    draw_text(image, "morning battery", (30, 120), "white")
    assert read_text(image) == SLOGAN


def test_filled_pdf_field_is_read():
    assert read_text(EncodedImage(create_form_pdf("Time is a thief"))) == "Time is a thief"


@pytest.mark.parametrize("size", [(200, 200), (4000, 3), (1, 1)])
def test_image_without_text_gives_an_empty_string(size):
    assert read_text(Image.new("RGB", size, "teal")) == ""


def test_threads_share_a_new_engine():
    texts = ["Fresh bread", "Warm socks", "Green apples"]
    images = [render_text(text, size=(360, 110)) for text in texts]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(OcrEngine().read_text, images)) == texts
