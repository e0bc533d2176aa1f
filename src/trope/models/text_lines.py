"""The orientation and reading order of recognized lines of text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_DOMINANT_FRACTION = 0.7
MIN_CAPTION_LENGTH = 4
UPRIGHT, DOWNWARD = 0, 1


@dataclass(frozen=True)
class TextLine:
    """One recognized line, or one column of vertical text.

    Attributes:
        text: the characters.
        corners: the four (x, y) corners of its box in the image.
        quarter_turns: the counterclockwise quarter turns after which it reads left to right: 0 for
            upright text, 1 for text that runs downward, 2 for upside-down text, and 3 for text
            that runs upward.
    """

    text: str
    corners: np.ndarray
    quarter_turns: int


def estimate_image_rotation(lines: Sequence[TextLine]) -> int:
    """Return the counterclockwise quarter turns that make most of the text upright, or else 0."""
    lengths: Counter[int] = Counter()
    for line in lines:
        lengths[line.quarter_turns] += int(np.ptp(line.corners, axis=0).max())
    total_length = lengths.total()
    if any(
        line.quarter_turns == UPRIGHT and len(line.text) >= MIN_CAPTION_LENGTH for line in lines
    ):
        # Beside an upright caption, text that runs downward is vertical writing.
        del lengths[DOWNWARD]
    for quarter_turns, length in lengths.items():
        if length >= MIN_DOMINANT_FRACTION * total_length:
            return quarter_turns
    return 0


def sort_in_reading_order(lines: Sequence[TextLine]) -> list[TextLine]:
    """Reorder the rotated lines among lines that are sorted top to bottom.

    Upright lines keep their order. The lines of each other orientation are sorted as if they
    were upright, which orders columns of vertical text right to left, and are inserted together
    at the index of the topmost one.
    """
    ordered = []
    inserted_orientations = set()
    for line in lines:
        if line.quarter_turns == UPRIGHT:
            ordered.append(line)
        elif line.quarter_turns not in inserted_orientations:
            inserted_orientations.add(line.quarter_turns)
            group = [other for other in lines if other.quarter_turns == line.quarter_turns]
            ordered += _sort_rotated_lines(group)
    return ordered


def _sort_rotated_lines(lines: Sequence[TextLine]) -> list[TextLine]:
    rows: list[list[TextLine]] = []
    row_bottom = -np.inf
    for line in sorted(lines, key=lambda line: _rotate_upright(line)[:, 1].mean()):
        y_values = _rotate_upright(line)[:, 1]
        if y_values.mean() > row_bottom:
            rows.append([])
            row_bottom = y_values.max()
        rows[-1].append(line)
    ordered = []
    for row in rows:
        ordered += sorted(row, key=lambda line: _rotate_upright(line)[:, 0].min())
    return ordered


def _rotate_upright(line: TextLine) -> np.ndarray:
    """Return the line's corners in coordinates in which it is upright."""
    x, y = line.corners.T
    for _ in range(line.quarter_turns):
        x, y = y, -x
    return np.column_stack([x, y])
