"""The result that the sentence filter and the image filter share."""

from typing import NamedTuple


class Rejection(NamedTuple):
    """Why a row is dropped: a category, such as "duplicate", and the evidence."""

    reason: str
    detail: str


Rejections = dict[int, Rejection]
"""By row index."""
