"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray 2016), with a quarter of the products."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

OUTPUT_TILE_SIDE = 4
INPUT_TILE_SIDE = 6
TILES_PER_CHUNK = 256  # a chunk's transformed tiles fit the CPU's cache

# The paper's B^T, G and A^T.
INPUT_TRANSFORM = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
KERNEL_TRANSFORM = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
OUTPUT_TRANSFORM = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)


def convolve_3x3(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `conv2d` with a padding of 1, in float32, to about 3e-6 of the result's norm.

    Args:
        inputs: (image, channel, height, width), whose sides are multiples of `OUTPUT_TILE_SIDE`.
        weight: (output channel, channel, 3, 3).
        bias: (output channel,), or None.

    Returns:
        (image, output channel, height, width), in channels-last format.
    """
    image_count, channel_count, height, width = inputs.shape
    side, position_count = OUTPUT_TILE_SIDE, INPUT_TILE_SIDE**2
    row_count, column_count = height // side, width // side
    kernels = _apply_transform(KERNEL_TRANSFORM, weight.permute(2, 3, 0, 1))
    kernels = kernels.view(position_count, -1, channel_count)

    padded = functional.pad(inputs.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    tiles = padded.unfold(1, INPUT_TILE_SIDE, side).unfold(2, INPUT_TILE_SIDE, side)
    tiles = tiles.permute(4, 5, 0, 1, 2, 3)  # (y, x, image, tile row, tile column, channel)
    outputs = inputs.new_empty(image_count, row_count, side, column_count, side, len(weight))
    rows_per_chunk = max(1, TILES_PER_CHUNK // (image_count * column_count))
    for start in range(0, row_count, rows_per_chunk):
        rows = slice(start, start + rows_per_chunk)
        transformed = _apply_transform(INPUT_TRANSFORM, tiles[:, :, :, rows])
        products = transformed.view(position_count, -1, channel_count) @ kernels.mT
        output_tiles = _apply_transform(OUTPUT_TRANSFORM, products)
        output_tiles = output_tiles.view(side, side, image_count, -1, column_count, len(weight))
        outputs[:, rows] = output_tiles.permute(2, 3, 0, 4, 1, 5)
    if bias is not None:
        outputs += bias
    return outputs.view(image_count, height, width, -1).permute(0, 3, 1, 2)


def _apply_transform(transform: tuple[tuple[float, ...], ...], tiles: Tensor) -> Tensor:
    """Return `transform @ tile @ transform.T` for tiles whose positions are the leading axes."""
    matrix = _create_kronecker_square(transform)
    return matrix @ tiles.reshape(matrix.shape[1], -1)


@cache
def _create_kronecker_square(transform: tuple[tuple[float, ...], ...]) -> Tensor:
    matrix = torch.tensor(transform, dtype=torch.float32)
    return torch.kron(matrix, matrix)
