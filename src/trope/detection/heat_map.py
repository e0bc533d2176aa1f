"""Which regions of an image drove a verdict."""

from collections.abc import Sequence
from math import ceil, isqrt

import numpy as np

from trope.detection.record import HeatMap
from trope.models.base_encoder import LayerGradient

GRID_SIDE = 7
EPSILON = 1e-12


def compute_heat_map(layers: Sequence[LayerGradient]) -> HeatMap:
    """Attribute a score to an image's regions, by gradient times activation, summed over `layers`.

    Returns:
        `GRID_SIDE` rows from the top, scaled so that the strongest region is 1. A region that
        opposes the score is 0.
    """
    regions = np.sum([_attribute_regions(layer) for layer in layers], 0).clip(0)
    scaled = (regions / max(regions.max(), EPSILON)).round(2)
    return tuple(map(tuple, scaled.tolist()))


def _attribute_regions(layer: LayerGradient) -> np.ndarray:
    """Return the first-order fall in the score if a region's patches became the mean patch."""
    patches = _arrange_patches(layer.activations)
    deviations = patches - patches.mean((1, 2), keepdims=True)
    attributions = (_arrange_patches(layer.gradients) * deviations).sum(0)
    standardized = attributions / max(attributions.std(), EPSILON)
    height, width = standardized.shape
    return _create_pooling_matrix(height) @ standardized @ _create_pooling_matrix(width).T


def _arrange_patches(values: np.ndarray) -> np.ndarray:
    """Return the values as (channel, height, width), without any class token."""
    if values.ndim == 3:  # a convolutional network
        return values
    side = isqrt(len(values))
    return values[-(side**2) :].T.reshape(-1, side, side)


def _create_pooling_matrix(patch_count: int) -> np.ndarray:
    """Return (cell, patch), which averages the patches that each cell of the grid overlaps."""
    matrix = np.zeros((GRID_SIDE, patch_count))
    for cell in range(GRID_SIDE):
        start = cell * patch_count // GRID_SIDE
        end = ceil((cell + 1) * patch_count / GRID_SIDE)
        matrix[cell, start:end] = 1 / (end - start)
    return matrix
