"""Inputs for one binding step on a tiny UNet."""

import torch

from tests.support import tiny
from trope.illustration.loss import BindingTargets, create_loss_weights

TARGETS = BindingTargets(
    words=tuple("abcde"), token_indices=((1,), (2, 3), (4,), (5,), (6,)), pairs=((1, 0), (1, 3))
)
TOKEN_COUNT = 9
WEIGHTS = create_loss_weights(TARGETS, TOKEN_COUNT)


def create_step_inputs(levels="xxx-", latent_size=(16, 24)):
    """Return a UNet, a latent, a timestep and the conditioning."""
    torch.manual_seed(0)
    conditioning = {"encoder_hidden_states": torch.randn(1, TOKEN_COUNT, tiny.HIDDEN_SIZE)}
    unet = tiny.create_unet(levels).requires_grad_(False)
    return unet, torch.randn(1, 4, *latent_size), torch.tensor(700), conditioning
