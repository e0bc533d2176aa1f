"""Figures that show the effect of binding: attention maps, and a comparison sheet."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from PIL import Image

from trope.config import format_pairs
from trope.illustration.record import AttentionTrace, Illustration

PLOTTED_STEP_COUNT = 5
CHINESE_FONT_PREFIXES = (
    "Noto Sans CJK",
    "PingFang",
    "Microsoft YaHei",
    "WenQuanYi",
    "Hiragino Sans",
)


def plot_attention_maps(bound: Illustration, unbound: Illustration) -> Image.Image:
    """Plot GOME's Figures 4 and 7: each pair's attention over the steps, and the loss curve.

    Args:
        bound: an image with binding, which has its `attention`.
        unbound: the same without binding.
    """
    assert bound.attention and unbound.attention
    runs = [
        ("with binding", bound.attention, bound.picture),
        ("without binding", unbound.attention, unbound.picture),
    ]
    maps_height = 1.1 * len(bound.attention.words)
    figure = Figure((12, 3 + maps_height), layout="constrained")
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=(3, maps_height), squeeze=False))
    left_axes, loss_axes, right_axes = top.subplots(1, 3)
    columns = zip(runs, (left_axes, right_axes), bottom.subfigures(1, 2), strict=True)
    for (label, trace, image), image_axes, subfigure in columns:
        image_axes.imshow(image)
        image_axes.set(title=label, xticks=[], yticks=[])
        loss_axes.plot(range(1, len(trace.losses) + 1), trace.losses, label=label)
        _plot_map_grid(subfigure, trace)
    loss_axes.set(xlabel="step", ylabel="binding loss")
    loss_axes.legend()
    return render_figure(figure)


def plot_comparison_sheet(
    raw: Illustration, scene: Illustration, bound: Illustration
) -> Image.Image:
    """Plot the raw metaphor, the scene, and the scene with binding, all from one seed."""
    panels = [
        ("The metaphor", raw, raw.prompt),
        ("The scene", scene, scene.prompt),
        ("With binding" if bound.binding else "Not steerable", bound, format_pairs(bound.pairs)),
    ]
    figure = Figure((12, 5.2), layout="constrained")
    for axes, (title, illustration, caption) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.imshow(illustration.picture)
        axes.set(title=title, xticks=[], yticks=[])
        axes.set_xlabel(textwrap.fill(caption, 48), parse_math=False, fontfamily=list_fonts())
    return render_figure(figure)


def _plot_map_grid(subfigure: Any, trace: AttentionTrace) -> None:
    """Plot a row for each word, and a column for each of a few evenly spaced steps."""
    steps = np.unique(np.linspace(0, len(trace.maps) - 1, PLOTTED_STEP_COUNT).round().astype(int))
    grid = subfigure.subplots(len(trace.words), len(steps), squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        axes.imshow(trace.maps[steps[column]][row], cmap="magma")
        axes.set(xticks=[], yticks=[])
        if row == 0:
            axes.set_title(f"step {steps[column] + 1}")
        if column == 0:
            axes.set_ylabel(trace.words[row], parse_math=False)


def list_fonts() -> list[str]:
    """Return Matplotlib's font, which has no Chinese glyphs, then the system fonts that do."""
    chinese_fonts = [name for name in get_font_names() if name.startswith(CHINESE_FONT_PREFIXES)]
    return ["DejaVu Sans", *sorted(chinese_fonts)]


def render_figure(figure: Figure) -> Image.Image:
    """Return a Matplotlib figure as an RGB image."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    return Image.frombytes("RGBA", size, pixels).convert("RGB")
