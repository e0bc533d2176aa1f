"""One image that shows a whole series, with each sentence under its illustration."""

import math
import textwrap
from collections.abc import Sequence

from PIL import Image

from trope.data.text import detect_language
from trope.illustration.record import Illustration

MAX_COLUMNS = 6
MAX_SINGLE_ROW_IMAGES = 3
CELL_WIDTH_INCHES = 4
CAPTION_HEIGHT_INCHES = 0.9
CAPTION_COLUMNS = 48
MAX_CAPTION_LINES = 4


def create_contact_sheet(illustrations: Sequence[Illustration]) -> Image.Image:
    """Lay out one or more `illustrations` in a numbered grid, in their order."""
    from matplotlib.figure import Figure

    from trope.illustration.figures import list_fonts, render_figure

    count = len(illustrations)
    column_count = count if count <= MAX_SINGLE_ROW_IMAGES else math.ceil(math.sqrt(count))
    column_count = min(column_count, MAX_COLUMNS)
    row_count = math.ceil(count / column_count)
    width, height = illustrations[0].picture.size
    cell_height = CELL_WIDTH_INCHES * height / width + CAPTION_HEIGHT_INCHES
    size = (column_count * CELL_WIDTH_INCHES, row_count * cell_height)
    figure = Figure(size, layout="constrained")
    fonts = list_fonts()
    for number, illustration in enumerate(illustrations, 1):
        axes = figure.add_subplot(row_count, column_count, number)
        axes.imshow(illustration.picture)
        axes.set(xticks=[], yticks=[], anchor="N")
        caption = _wrap_caption(f"{number}. {illustration.text}")
        axes.set_xlabel(caption, parse_math=False, fontfamily=fonts)
    return render_figure(figure)


def _wrap_caption(caption: str) -> str:
    width = CAPTION_COLUMNS // 2 if detect_language(caption) == "zh" else CAPTION_COLUMNS
    return textwrap.fill(caption, width, max_lines=MAX_CAPTION_LINES, placeholder="…")
