"""Readings and image comparisons for the illustration tests."""

import numpy as np

import trope

SNOW = trope.Reading(
    text="A blanket of snow covered the streets.",
    tenor="snow",
    vehicle=("blanket",),
    excluded=("blanket",),
    grounding="The snow is pervasive and encompassing.",
    scene="Empty streets under thick snow.",
)
APPLES = trope.Reading(
    text="Apples",
    tenor="fruit",
    vehicle=(),
    grounding="The fruit is fresh.",
    scene="A red apple and a green apple.",
)
READING_FIELDS = {"grounding": SNOW.grounding, "scene": SNOW.scene}
"""With these keywords, no reader is loaded."""


def get_pixels(illustration_or_image):
    image = getattr(illustration_or_image, "picture", illustration_or_image)
    return np.asarray(image).astype(int)


def compute_max_difference(first, second):
    return np.abs(get_pixels(first) - get_pixels(second)).max()


def has_same_pixels(first, second):
    return np.array_equal(get_pixels(first), get_pixels(second))
