"""The binding loss and its gradient, against the paper."""

import math
from dataclasses import replace
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import reference_binding
from tests.support.binding import TARGETS, TOKEN_COUNT, WEIGHTS, create_step_inputs
from trope.config import PRESETS
from trope.illustration.attention import compute_cross_attention
from trope.illustration.denoiser import compute_binding_gradient
from trope.illustration.loss import compute_binding_loss, create_loss_weights
from trope.models import kernels
from trope.models.device import resolve_device

INDEX_PAIRS = st.permutations(range(5)).map(lambda indices: tuple(indices[:2]))


def compute_reference_loss(attention, targets, alpha_p, alpha_n):
    """Evaluate the paper's equations one term at a time."""

    def get_word_map(word):
        maps = [attention[index] / attention[index].sum() for index in targets.token_indices[word]]
        return (sum(maps) / len(maps)).flatten().tolist()

    def compute_kl(first, second):
        probabilities = zip(get_word_map(first), get_word_map(second), strict=True)
        return sum(p * math.log(p / q) for p, q in probabilities)

    def compute_distance(first, second):
        return compute_kl(first, second) + compute_kl(second, first)

    unpaired = set(range(len(targets.words))).difference(*targets.pairs)
    positive_loss = sum(compute_distance(*pair) / 2 for pair in targets.pairs)
    negative_loss = 0
    for (noun, attribute), word in product(targets.pairs, unpaired):
        distance = compute_distance(noun, word) + compute_distance(word, attribute)
        negative_loss -= distance / (4 * len(unpaired))
    return alpha_p * positive_loss + alpha_n * negative_loss


@given(
    pairs=st.lists(INDEX_PAIRS, min_size=1, max_size=5),
    seed=st.integers(0, 1000),
    alphas=st.tuples(st.floats(0, 2), st.floats(0, 2)),
)
def test_loss_equals_the_papers_equations(pairs, seed, alphas):
    attention = torch.rand(8, 3, 4, generator=torch.Generator().manual_seed(seed)) + 0.01
    targets = replace(TARGETS, pairs=tuple(pairs))
    expected = compute_reference_loss(attention, targets, *alphas)
    weights = create_loss_weights(targets, len(attention), "cpu", *alphas)
    actual = compute_binding_loss(attention[None], weights).item()
    assert actual == pytest.approx(expected, abs=1e-4)


def test_zeros_in_half_precision_give_a_finite_loss_and_gradient():
    attention = torch.eye(TOKEN_COUNT, 16).reshape(1, -1, 4, 4).half().requires_grad_()
    loss = compute_binding_loss(attention, WEIGHTS)
    assert loss.isfinite()
    assert torch.autograd.grad(loss, attention)[0].isfinite().all()


@pytest.mark.parametrize("levels", ["xxx-", "-xx"])
def test_gradient_equals_that_of_a_full_forward_pass(levels):
    inputs = create_step_inputs(levels)
    expected = reference_binding.compute_binding_gradient(*inputs, WEIGHTS)
    cpu = resolve_device("cpu", "float32")
    with kernels.use_fast_linear(cpu), kernels.use_fast_convolution(cpu):
        actual = compute_binding_gradient(*inputs, WEIGHTS)
    assert (actual - expected).norm() < 1e-4 * expected.norm()


def test_gradient_of_a_batch_is_that_of_each_image():
    unet, latent, timestep, conditioning = create_step_inputs()
    expected = compute_binding_gradient(unet, latent, timestep, conditioning, WEIGHTS)
    conditioning = {name: value.repeat(2, 1, 1) for name, value in conditioning.items()}
    batch = torch.cat([-latent, latent])
    actual = compute_binding_gradient(unet, batch, timestep, conditioning, WEIGHTS)
    assert (actual[1:] - expected).norm() < 1e-4 * expected.norm()


def test_latent_update_lowers_the_loss():
    unet, latent, timestep, conditioning = create_step_inputs()
    gradient = compute_binding_gradient(unet, latent, timestep, conditioning, WEIGHTS)
    updated_latent = latent - PRESETS["paper"].step_size * gradient
    before = compute_cross_attention(unet, latent, timestep, conditioning)
    after = compute_cross_attention(unet, updated_latent, timestep, conditioning)
    assert compute_binding_loss(after, WEIGHTS) < compute_binding_loss(before, WEIGHTS)


@pytest.mark.parametrize(
    ("latent_size", "map_size"),
    [((72, 72), (18, 18)), ((65, 65), (17, 17)), ((64, 96), (16, 24)), ((96, 64), (24, 16))],
)
def test_maps_have_the_latents_orientation(latent_size, map_size):
    attention = compute_cross_attention(*create_step_inputs("--x-", latent_size))
    assert attention.shape == (1, TOKEN_COUNT, *map_size)
