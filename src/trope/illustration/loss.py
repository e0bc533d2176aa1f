"""GOME's binding loss: paired words attend to the same pixels, and other words elsewhere."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-12


@dataclass(frozen=True)
class BindingTargets:
    """The words of a prompt, and which of them are bound.

    Attributes:
        words: the words of the scene and the grounding, without punctuation.
        token_indices: for each word, its indices in the text encoder's token sequence.
        pairs: (object, attribute), as indices into `words`.
    """

    words: tuple[str, ...] = ()
    token_indices: tuple[tuple[int, ...], ...] = ()
    pairs: tuple[tuple[int, int], ...] = ()

    def get_word_pairs(self) -> tuple[tuple[str, str], ...]:
        """Return `pairs` as words."""
        return tuple((self.words[noun], self.words[attribute]) for noun, attribute in self.pairs)


class LossWeights(NamedTuple):
    """`BindingTargets` as matrices, whose shapes are the same for every prompt.

    Attributes:
        word_tokens: (word, token). Each row averages one word's tokens. It is padded to a square.
        laplacian: (word, word). The Laplacian of the graph in which the weight of edge (i, j) is
            the loss's coefficient on KL(A_i || A_j) + KL(A_j || A_i).
    """

    word_tokens: Tensor
    laplacian: Tensor


def create_loss_weights(
    targets: BindingTargets,
    token_count: int,
    device: torch.device | str = "cpu",
    alpha_p: float = 1.0,
    alpha_n: float = 1.0,
) -> LossWeights:
    """Express GOME's Equations 2 to 7, with the sum over the unpaired words U taken once.

    Args:
        targets: the words and at least one pair.
        token_count: the length of the text encoder's sequence.
        device: the device of the attention maps.
        alpha_p: the weight of the positive loss, which pulls a pair's maps together.
        alpha_n: the weight of the negative loss, which pushes unpaired words' maps away.
    """
    word_tokens = torch.eye(token_count)
    for word, indices in enumerate(targets.token_indices):
        word_tokens[word] = 0
        word_tokens[word, list(indices)] = 1 / len(indices)

    paired = [word for pair in targets.pairs for word in pair]
    unpaired = [word for word in range(len(targets.words)) if word not in paired]
    coefficients = [[0.0] * token_count for _ in range(token_count)]
    for noun, attribute in targets.pairs:
        coefficients[noun][attribute] += alpha_p / 2
    for word, other_word in product(paired, unpaired):
        coefficients[word][other_word] -= alpha_n / (4 * len(unpaired))
    directed_edges = torch.tensor(coefficients)
    edges = directed_edges + directed_edges.T
    laplacian = edges.sum(1).diag() - edges
    return LossWeights(word_tokens.to(device), laplacian.to(device))


def compute_word_maps(attention: Tensor, weights: LossWeights) -> Tensor:
    """Average each word's token maps into one probability distribution over pixels.

    Args:
        attention: cross-attention of shape (image, token, height, width).
        weights: gives each word's tokens.

    Returns:
        A float32 tensor of shape (image, word, height, width), in which each map sums to 1.
    """
    token_maps = attention.float().clamp_min(EPSILON).flatten(2)
    token_maps = token_maps / token_maps.sum(2, keepdim=True)
    return (weights.word_tokens @ token_maps).view(attention.shape)


def compute_binding_loss(attention: Tensor, weights: LossWeights) -> Tensor:
    """Return each image's loss, given cross-attention of shape (image, token, height, width).

    The symmetric KL divergence is (A_i - A_j) . (log A_i - log A_j), so its weighted sum over
    pairs of words is trace(A^T L log A), for the Laplacian L.
    """
    maps = compute_word_maps(attention, weights).flatten(2)
    # L's rows sum to zero, so scaling by the pixel count changes only the rounding error.
    log_maps = (maps * maps.shape[2]).log()
    return (maps * (weights.laplacian @ log_maps)).sum((1, 2))
