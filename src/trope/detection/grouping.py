"""Grouping examples by normalised text and by near-duplicate image, for cross-validation."""

from collections.abc import Hashable, Sequence

import numpy as np

from trope.data import splits
from trope.data.examples import Example
from trope.data.images import open_image
from trope.data.perceptual_hash import compute_perceptual_hash, iter_near_duplicate_pairs
from trope.models.cache import get_or_compute_cached
from trope.parallel import map_parallel


def group_near_duplicates(examples: Sequence[Example]) -> np.ndarray:
    """Return a number for each example, shared by those with the same text or a copied image."""
    keys: list[list[Hashable]] = [[*example.identity_keys] for example in examples]
    rows = [row for row, example in enumerate(examples) if example.image is not None]
    if rows:
        hashes = hash_example_images([examples[row] for row in rows])
        for earlier, later in iter_near_duplicate_pairs(hashes):
            keys[rows[later]].append(examples[rows[earlier]].image_digest)
    groups = splits.find_connected_groups(keys)
    if min(splits.count_groups_by_class(examples, groups)) < splits.MIN_GROUPS_PER_CLASS:
        # A class whose images all share one template could not be split at all.
        return splits.group_examples(examples)
    return groups


def assign_grouped_folds(examples: Sequence[Example], fold_count: int, seed: int) -> np.ndarray:
    """Return each example's fold, stratified by label, with near-duplicates in one fold."""
    labels = np.array([example.metaphor for example in examples])
    return splits.assign_folds(labels, group_near_duplicates(examples), fold_count, seed)


def hash_example_images(examples: Sequence[Example]) -> np.ndarray:
    """Return the perceptual hash of each example, all of which have an image."""

    def hash_image(index: int) -> bytes:
        example = examples[index]
        assert example.image is not None
        return compute_perceptual_hash(open_image(example.image, example.page)).tobytes()

    hashes = get_or_compute_cached(
        "Hashing images",
        "perceptual hash",
        [example.image_digest for example in examples],
        lambda indices: map_parallel(hash_image, indices),
    )
    return np.frombuffer(b"".join(hashes), np.uint64).reshape(len(examples), -1)
