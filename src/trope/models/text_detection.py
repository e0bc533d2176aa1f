"""Finding the lines of text in an image, with a differentiable binarization (DB) network."""

from typing import Any

import cv2
import numpy as np

MAX_SHORT_SIDE = 544
UPSCALED_AREA = 250_000
MAX_UPSCALE_FACTOR = 2
MAX_LONG_SIDE = 8192
MAX_TILE_HEIGHT = 1600
NETWORK_STRIDE = 32
MIN_PIXEL_PROBABILITY = 0.3
MIN_BOX_PROBABILITY = 0.5
MIN_REGION_SIDE = 3
MAX_REGION_COUNT = 1000
EXPANSION_RATIO = 1.6
"""The network marks a shrunk line. The margin is this multiple of its area over its perimeter."""
ROW_TOLERANCE = 10
"""Boxes whose tops are closer than this, in the network's pixels, are on one row."""


def compute_detection_scale(width: int, height: int) -> float:
    """Return the network's pixels for each of an image's: small ones are enlarged."""
    upscale_factor = (UPSCALED_AREA / (width * height)) ** 0.5
    upscale_factor = min(MAX_UPSCALE_FACTOR, max(1, upscale_factor))
    short_side, long_side = sorted((width, height))
    return min(MAX_SHORT_SIDE / short_side, MAX_LONG_SIDE / long_side, upscale_factor)


def detect_text_boxes(session: Any, pixels: np.ndarray) -> list[np.ndarray]:
    """Return the box of each line, in rows from the top, and from the left within a row.

    Args:
        session: the ONNX Runtime session of the network.
        pixels: a BGR image.

    Returns:
        Arrays of four (x, y) corners, clockwise from the top left.
    """
    height, width, _ = pixels.shape
    scale = compute_detection_scale(width, height)
    boxes = []
    tile_top = 0
    for tile in _split_into_tiles(pixels, MAX_TILE_HEIGHT / scale):
        offset = np.array([0, tile_top], np.float32)
        boxes += [box + offset for box in _detect_in_tile(session, tile, scale)]
        tile_top += len(tile)
    return _sort_boxes(boxes, ROW_TOLERANCE / scale)


def create_network_input(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return `pixels` at this `width` and `height`, as (1, channel, y, x) from -1 to 1."""
    is_reduced = height < len(pixels)
    interpolation = cv2.INTER_AREA if is_reduced else cv2.INTER_CUBIC
    resized = cv2.resize(pixels, (width, height), interpolation=interpolation)
    channels = resized.transpose(2, 0, 1).astype(np.float32, order="C")
    return channels[None] / 127.5 - 1


def _split_into_tiles(pixels: np.ndarray, max_height: float) -> list[np.ndarray]:
    """Split a very tall image, in which the network misses text, along its most uniform rows."""
    if len(pixels) <= max_height:
        return [pixels]
    third = len(pixels) // 3
    row_deviations = pixels[third:-third].mean(axis=2).std(axis=1)
    top, bottom = np.split(pixels, [third + row_deviations.argmin()])
    return _split_into_tiles(top, max_height) + _split_into_tiles(bottom, max_height)


def _detect_in_tile(session: Any, tile: np.ndarray, scale: float) -> list[np.ndarray]:
    tile_size = np.array([tile.shape[1], tile.shape[0]])
    network_size = (tile_size * scale / NETWORK_STRIDE).round().clip(1).astype(int) * NETWORK_STRIDE
    inputs = create_network_input(tile, *network_size)
    probabilities = session.run(None, {"x": inputs})[0][0, 0]
    is_text = (probabilities > MIN_PIXEL_PROBABILITY).astype(np.uint8)
    regions = cv2.dilate(is_text, np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(regions, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for contour in contours[:MAX_REGION_COUNT]:
        center, (width, height), angle = rectangle = cv2.minAreaRect(contour)
        if min(width, height) < MIN_REGION_SIDE:
            continue
        if _compute_mean_inside(probabilities, cv2.boxPoints(rectangle)) < MIN_BOX_PROBABILITY:
            continue
        margin = EXPANSION_RATIO * width * height / (2 * (width + height))
        corners = cv2.boxPoints((center, (width + 2 * margin, height + 2 * margin), angle))
        tile_corners = _order_corners(corners * tile_size / network_size)
        boxes.append(tile_corners.round().clip(0, tile_size - 1).astype(np.float32))
    return boxes


def _compute_mean_inside(values: np.ndarray, corners: np.ndarray) -> float:
    integer_corners = corners.clip(0).astype(np.int32)
    left, top, width, height = cv2.boundingRect(integer_corners)
    window = values[top : top + height, left : left + width]
    mask = np.zeros(window.shape, np.uint8)
    cv2.fillPoly(mask, [integer_corners], (1,), offset=(-left, -top))
    return cv2.mean(window, mask)[0]


def _order_corners(corners: np.ndarray) -> np.ndarray:
    """Return the corners clockwise from the top left."""
    by_x = sorted(corners.tolist())
    top_left, bottom_left = sorted(by_x[:2], key=lambda corner: corner[1])
    top_right, bottom_right = sorted(by_x[2:], key=lambda corner: corner[1])
    return np.array([top_left, top_right, bottom_right, bottom_left])


def _sort_boxes(boxes: list[np.ndarray], row_tolerance: float) -> list[np.ndarray]:
    rows: list[list[np.ndarray]] = []
    previous_top = -np.inf
    for box in sorted(boxes, key=lambda box: box[0, 1]):
        if box[0, 1] - previous_top >= row_tolerance:
            rows.append([])
        rows[-1].append(box)
        previous_top = box[0, 1]
    return [box for row in rows for box in sorted(row, key=lambda box: box[0, 0])]
