"""Kernel ridge regression on one encoder's embeddings, with exact leave-one-group-out scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from trope.detection.arrays import Tensors

MAX_CENTER_COUNT = 4096
RBF_GAMMA = 2.0
RIDGE_ALPHAS = (0.1, 0.5, 2.5)
JITTER = 1e-3
EPSILON = 1e-6
QUANTIZATION_SCALE = 512
"""Unit vectors are stored as int8 multiples of 1/512, since their components are small."""


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """How embeddings are standardised, and the training points at which the kernel is centred.

    `tensors` has the stored keys `mean`, `spread` and `centres`.
    """

    tensors: Tensors

    @classmethod
    def fit(cls, embeddings: np.ndarray, seed: int) -> Self:
        """Take the statistics of `embeddings`, and a random sample of them as centres."""
        statistics = {"mean": embeddings.mean(0), "spread": embeddings.std(0) + EPSILON}
        sample = np.random.default_rng(seed).permutation(len(embeddings))[:MAX_CENTER_COUNT]
        # Quantised before anything is fitted to them, so that saving loses nothing.
        centers = quantize_unit_vectors(cls(statistics).project(embeddings[sample]))
        return cls(statistics | {"centres": centers})

    @cached_property
    def centers(self) -> np.ndarray:
        return normalize_rows(self.tensors["centres"].astype(np.float32))

    def standardize(self, embeddings: np.ndarray) -> np.ndarray:
        return (embeddings - self.tensors["mean"]) / self.tensors["spread"]

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        """Return standardised unit vectors, and zeros for absent inputs."""
        return normalize_rows(self.standardize(embeddings)) * embeddings.any(1, keepdims=True)

    def compute_kernel(self, points: np.ndarray) -> np.ndarray:
        """Return the RBF kernel between each point and each centre; zeros for absent inputs."""
        cosines = points @ self.centers.T
        return np.exp(RBF_GAMMA * (cosines - 1)) * points.any(1, keepdims=True)

    def compute_gradient(self, embedding: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the gradient of `kernel @ weights` with respect to one embedding."""
        standardized = self.standardize(embedding)
        norm = np.linalg.norm(standardized)
        point = standardized / norm
        point_gradient = RBF_GAMMA * (self.compute_kernel(point[None])[0] * weights) @ self.centers
        tangent = point_gradient - (point_gradient @ point) * point
        return tangent / norm / self.tensors["spread"]


class RidgeSolver:
    """Ridge regression on Nyström features, which approximates kernel ridge regression."""

    def __init__(self, space: KernelSpace) -> None:
        from scipy.linalg import cholesky

        self._space = space
        center_kernel = space.compute_kernel(space.centers).astype(np.float64)
        center_kernel += JITTER * np.eye(len(center_kernel))
        self._center_root = cholesky(center_kernel, lower=True).astype(np.float32)

    def fit(
        self, points: np.ndarray, targets: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return weights on the centres, and each row's scores from a fit without its group.

        The targets are centred, so a score of zero is no evidence. Of `RIDGE_ALPHAS`, the one with
        the lowest held-out error is used.
        """
        from scipy.linalg import solve_triangular

        targets = (targets - targets.mean(0)).astype(np.float32)
        kernel = self._space.compute_kernel(points)
        features = solve_triangular(self._center_root, kernel.T, lower=True)
        fits = _iter_fits(features, targets, groups)
        weights, held_out_scores = min(fits, key=lambda fit: np.square(fit[1] - targets).sum())
        return solve_triangular(self._center_root.T, weights), held_out_scores


def quantize_unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return (vectors * QUANTIZATION_SCALE).round().clip(-127, 127).astype(np.int8)


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(EPSILON)[:, None]


def _iter_fits(
    features: np.ndarray, targets: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the weights and the leave-one-group-out scores for each alpha."""
    from scipy.linalg import cholesky, solve_triangular

    gram = features @ features.T
    group_ids, group_sizes = np.unique(groups, return_counts=True)
    rows_by_group = [np.flatnonzero(groups == group) for group in group_ids[group_sizes > 1]]
    for alpha in RIDGE_ALPHAS:
        root = cholesky(gram + alpha * np.eye(len(gram), dtype=gram.dtype), lower=True)
        hat_factor = solve_triangular(root, features, lower=True)  # H = hat_factor.T @ hat_factor
        moments = hat_factor @ targets
        residuals = targets - hat_factor.T @ moments
        # Leaving out the rows g turns their residuals r into inverse(I - H[g, g]) @ r.
        held_out_residuals = residuals / (1 - np.square(hat_factor).sum(0))[:, None]
        for rows in rows_by_group:
            hat = hat_factor[:, rows].T @ hat_factor[:, rows]
            held_out_residuals[rows] = np.linalg.solve(np.eye(len(rows)) - hat, residuals[rows])
        yield solve_triangular(root.T, moments), targets - held_out_residuals
