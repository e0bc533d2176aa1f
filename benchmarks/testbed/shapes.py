"""Scenes of two colored shapes, and the pixel check of which color each shape has."""

import itertools

import numpy as np

IMAGE_SIZE = 16
SHAPE_SIZE = 7
MAX_OFFSET = IMAGE_SIZE - SHAPE_SIZE
MIN_IOU = 0.6
COLORS = {"red": (1, -1, -1), "green": (-1, 1, -1), "blue": (-1, -1, 1), "yellow": (1, 1, -1)}
BACKGROUND_COLOR = (0, 0, 0)
_row_distance, _column_distance = np.abs(np.mgrid[:SHAPE_SIZE, :SHAPE_SIZE] - SHAPE_SIZE // 2)
SHAPES = {
    "bar": _row_distance <= 1,
    "pillar": _column_distance <= 1,
    "ring": np.maximum(_row_distance, _column_distance) == 3,
    "diamond": _row_distance + _column_distance <= 3,
}
SCENES = [
    tuple(zip(colors, shapes, strict=True))
    for colors in itertools.permutations(COLORS, 2)
    for shapes in itertools.permutations(SHAPES, 2)
]


def format_caption(scene):
    return " and ".join(f"a {color} {shape}" for color, shape in scene)


def create_mask(shape, offset):
    """Return a boolean image with the shape's top left corner at `offset`."""
    top, left = offset
    return np.pad(SHAPES[shape], ((top, MAX_OFFSET - top), (left, MAX_OFFSET - left)))


def create_templates(shape):
    """Return the shape's masks at every offset."""
    offsets = itertools.product(range(MAX_OFFSET + 1), repeat=2)
    return np.stack([create_mask(shape, offset) for offset in offsets])


TEMPLATES = {shape: create_templates(shape) for shape in SHAPES}


def render_scene(scene, rng):
    """Return a (channel, height, width) image in [-1, 1], in which the shapes do not touch."""
    offsets = np.zeros((2, 2))
    while np.abs(offsets[0] - offsets[1]).max() <= SHAPE_SIZE:
        offsets = rng.integers(MAX_OFFSET + 1, size=(2, 2))
    image = np.zeros((IMAGE_SIZE, IMAGE_SIZE, 3), np.float32)
    for (color, shape), offset in zip(scene, offsets, strict=True):
        image[create_mask(shape, offset)] = COLORS[color]
    return image.transpose(2, 0, 1)


def classify_shape(mask):
    """Return the shape with the highest intersection over union, or None below `MIN_IOU`."""
    iou_by_shape = {}
    for shape, templates in TEMPLATES.items():
        intersections = (templates & mask).sum((1, 2))
        unions = (templates | mask).sum((1, 2))
        iou_by_shape[shape] = (intersections / unions).max()
    best_shape = max(iou_by_shape, key=iou_by_shape.get)
    return best_shape if iou_by_shape[best_shape] >= MIN_IOU else None


def matches_scene(image, scene):
    """Return whether the pixels of each of the scene's colors form that color's shape."""
    palette = np.array([*COLORS.values(), BACKGROUND_COLOR])
    pixels = image.clip(-1, 1).transpose(1, 2, 0)
    color_indices = np.square(pixels[:, :, None] - palette).sum(-1).argmin(-1)
    return all(
        classify_shape(color_indices == list(COLORS).index(color)) == shape
        for color, shape in scene
    )
