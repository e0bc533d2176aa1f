"""Draw the example advertisements. The brands are invented.

python examples/make_ads.py FONT    (a font with Chinese, such as NotoSansCJK-Bold.ttc)
"""

import sys
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

OUTPUT_DIRECTORY = Path(__file__).parent / "ads"
CANVAS_SIZE = (1200, 1600)  # twice the output size, for antialiasing


class Caption(NamedTuple):
    text: str
    center_y: int
    font_size: int
    color: str


def save_poster(file_name, background, draw_artwork, captions, font_path):
    image = Image.new("RGB", CANVAS_SIZE, background)
    draw = ImageDraw.Draw(image)
    draw_artwork(draw)
    for caption in captions:
        font = ImageFont.truetype(font_path, caption.font_size)
        center = (image.width // 2, caption.center_y)
        draw.text(center, caption.text, caption.color, font, anchor="mm")
    image.reduce(2).quantize(64).save(OUTPUT_DIRECTORY / file_name, optimize=True)


def draw_melting_earth(draw):
    draw.polygon([(370, 720), (830, 720), (600, 1330)], "#d9a05b")
    for step in range(1, 6):
        inset = 230 * step / 6
        bottom = 720 + 610 * step / 6
        draw.line([(370 + inset, bottom), (370 + 2 * inset, 720)], "#a8713a", 8)
        draw.line([(830 - inset, bottom), (830 - 2 * inset, 720)], "#a8713a", 8)
    draw.ellipse((320, 270, 880, 830), "#2f7fd1")
    for left, length in ((400, 170), (520, 290), (650, 210), (750, 130)):
        draw.rounded_rectangle((left, 700, left + 56, 730 + length), 28, "#2f7fd1")
    west = [(430, 370), (570, 330), (600, 440), (520, 500), (560, 660), (440, 540)]
    east = [(680, 360), (810, 440), (840, 590), (740, 730), (650, 540)]
    for continent in (west, east):
        draw.polygon(continent, "#56b04c")


def draw_battery_cup(draw):
    draw.ellipse((760, 640, 1000, 920), outline="white", width=44)
    draw.rounded_rectangle((340, 480, 820, 1130), 70, "white")
    draw.rounded_rectangle((500, 420, 660, 500), 20, "white")
    for top in (550, 690, 830, 970):
        draw.rounded_rectangle((400, top, 760, top + 105), 22, "#6b3e1e")
    bolt = [(620, 590), (480, 840), (570, 840), (530, 1040), (690, 760), (595, 760)]
    draw.polygon(bolt, "#ffd23f")


def draw_chair(draw):
    for box in ((440, 480, 760, 800), (400, 830, 800, 910), (570, 900, 630, 1080)):
        draw.rounded_rectangle(box, 30, "#33415c")
    draw.rounded_rectangle((420, 1070, 780, 1110), 20, "#33415c")


def save_example_posters(font_path):
    planet_captions = [
        Caption("Our planet is melting", 150, 100, "#12314f"),
        Caption("Act before it drips", 1450, 70, "#12314f"),
    ]
    save_poster("planet.png", "#fdf3e1", draw_melting_earth, planet_captions, font_path)
    coffee_captions = [
        Caption("咖啡是早晨的电池", 220, 120, "white"),
        Caption("一杯充满一整天", 1360, 84, "#ffd23f"),
    ]
    save_poster("coffee.png", "#b5482a", draw_battery_cup, coffee_captions, font_path)
    chair_captions = [
        Caption("Office chairs", 170, 130, "#33415c"),
        Caption("20% off until Friday", 330, 84, "#c1121f"),
        Caption("Free delivery", 1350, 84, "#33415c"),
    ]
    save_poster("chairs.png", "white", draw_chair, chair_captions, font_path)


if __name__ == "__main__":
    save_example_posters(sys.argv[1])
