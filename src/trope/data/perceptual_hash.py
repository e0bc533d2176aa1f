"""Perceptual hashes, which differ in few bits for resized or recompressed copies of an image."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.fft import dctn

HASH_SIDE = 16
"""256 bits. The usual 64 cannot tell apart two advertisements on one template."""
HASH_WORD_COUNT = HASH_SIDE**2 // 64
MAX_DUPLICATE_DISTANCE = 32


def compute_perceptual_hash(image: Image.Image) -> np.ndarray:
    """Return which of the image's lowest frequencies are above their median, as uint64 words."""
    thumbnail = image.convert("L").resize((4 * HASH_SIDE,) * 2, Image.Resampling.LANCZOS)
    frequencies = dctn(np.asarray(thumbnail, np.float64))[:HASH_SIDE, :HASH_SIDE]
    return np.packbits(frequencies > np.median(frequencies)).view(np.uint64)


def iter_near_duplicate_pairs(hashes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of the rows of `hashes` that are copies of one image."""
    words = np.ascontiguousarray(hashes.T)
    for index, image_hash in enumerate(hashes):
        distances = np.bitwise_count(words[:, :index] ^ image_hash[:, None]).sum(0, np.uint16)
        for earlier in np.flatnonzero(distances <= MAX_DUPLICATE_DISTANCE).tolist():
            yield earlier, index
