"""The arrays that heads are trained on, and those that they return."""

from dataclasses import dataclass

import numpy as np

Embeddings = dict[str, np.ndarray]
"""For "image" and "text", a row for each advertisement, which is zero if it lacks that input."""
Tensors = dict[str, np.ndarray]
"""A head's parameters by name, as they are saved."""


@dataclass(frozen=True)
class TrainingData:
    embeddings: Embeddings
    metaphor: np.ndarray
    sentiment: np.ndarray
    """An index into `SENTIMENTS`, or a negative number where it is unknown."""
    groups: np.ndarray
    """Equal for rows that share an image or a text."""

    @property
    def has_sentiment(self) -> bool:
        return bool((self.sentiment >= 0).any())


@dataclass(frozen=True)
class Predictions:
    metaphor: np.ndarray
    """A probability for each row."""
    sentiment: np.ndarray | None
    """Three scores for each row, which sum to 1."""


def add_key_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Return the tensors under the keys `prefix.KEY`."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def select_key_prefix(prefix: str, tensors: Tensors) -> Tensors:
    """Return the tensors whose keys start with `prefix.`, without it."""
    start = f"{prefix}."
    return {
        name.removeprefix(start): tensor
        for name, tensor in tensors.items()
        if name.startswith(start)
    }


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax over the last axis of `logits`, without the slow import of SciPy."""
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)
