"""Selects the advertisement images to drop from a corpus (MultiMM, section 3.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from trope.data.image_digests import hash_readable_image
from trope.data.images import get_image_name, open_image
from trope.data.perceptual_hash import (
    HASH_WORD_COUNT,
    MAX_DUPLICATE_DISTANCE,
    compute_perceptual_hash,
)
from trope.data.sources import Entry
from trope.errors import TropeError
from trope.parallel import map_parallel
from trope.research.corpus.rejection import Rejection, Rejections

SHARPNESS_SHORT_SIDE = 350
MIN_SHARPNESS = 0.25
"""Real advertisements score over 0.5, and under this after a blur of two pixels in 350."""


@dataclass(frozen=True)
class ImageMeasurements:
    """What the filter keeps of an image after decoding it."""

    size: tuple[int, int]
    digest: bytes
    perceptual_hash: np.ndarray
    sharpness: float


def reject_images(entries: Sequence[Entry], min_side: int) -> Rejections:
    """Return the entries whose image is unreadable, under `min_side` pixels, blurry or repeated."""
    rejections: Rejections = {}
    usable_images: dict[int, ImageMeasurements] = {}
    for index, result in enumerate(map_parallel(_measure_image, entries, "Checking images")):
        if isinstance(result, Rejection):
            rejections[index] = result
        elif min(result.size) < min_side:
            rejections[index] = Rejection("too small", "{}x{}".format(*result.size))
        elif result.sharpness < MIN_SHARPNESS:
            detail = f"sharpness {result.sharpness:.2f}, under {MIN_SHARPNESS}"
            rejections[index] = Rejection("blurry", detail)
        else:
            usable_images[index] = result

    for index, original in _find_duplicate_images(usable_images).items():
        is_identical = usable_images[index].digest == usable_images[original].digest
        original_name = get_image_name(entries[original].image)
        detail = f"like row {original + 1}"
        if original_name:
            detail += f": {Path(original_name).name}"
        rejections[index] = Rejection("duplicate" if is_identical else "near-duplicate", detail)
    return rejections


def compute_sharpness(grayscale: Image.Image) -> float:
    """Return the fraction of the strongest edges' gradient that a slight blur removes.

    The usual variance of the Laplacian would classify every plain background as blurry.
    """
    scale = min(1, SHARPNESS_SHORT_SIDE / min(grayscale.size))
    width, height = (max(2, round(side * scale)) for side in grayscale.size)
    pixels = np.asarray(grayscale.resize((width, height)), np.float32)
    edge_strength = _compute_edge_strength(pixels)
    if not edge_strength:
        return 0.0
    return 1 - _compute_edge_strength(ndimage.gaussian_filter(pixels, 1.5)) / edge_strength


def _compute_edge_strength(pixels: np.ndarray) -> float:
    return float(np.percentile(np.hypot(*np.gradient(pixels)), 99.9))


def _measure_image(entry: Entry) -> ImageMeasurements | Rejection:
    if entry.image is None:
        return Rejection("unreadable", "The row has no image.")
    try:
        grayscale = open_image(entry.image, entry.page).convert("L")
        digest = hash_readable_image(entry.image, entry.page)
    except TropeError as error:
        return Rejection("unreadable", str(error))
    return ImageMeasurements(
        grayscale.size, digest, compute_perceptual_hash(grayscale), compute_sharpness(grayscale)
    )


def _find_duplicate_images(images: Mapping[int, ImageMeasurements]) -> dict[int, int]:
    """Map the index of each duplicate to that of its largest copy."""
    originals = {}
    kept_indices: list[int] = []
    kept_hashes = np.empty((HASH_WORD_COUNT, len(images)), np.uint64)
    for index in sorted(images, key=lambda index: -prod(images[index].size)):
        perceptual_hash = images[index].perceptual_hash
        differing_bits = kept_hashes[:, : len(kept_indices)] ^ perceptual_hash[:, None]
        distances = np.bitwise_count(differing_bits).sum(0, np.uint16)
        if kept_indices and distances.min() <= MAX_DUPLICATE_DISTANCE:
            originals[index] = kept_indices[distances.argmin()]
        else:
            kept_hashes[:, len(kept_indices)] = perceptual_hash
            kept_indices.append(index)
    return originals
