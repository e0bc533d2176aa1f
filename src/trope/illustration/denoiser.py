"""The two computations of a UNet in a step: the noise prediction and the binding gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from trope.illustration.attention import (
    collect_cross_attention,
    compute_cross_attention,
    get_uncompiled,
)
from trope.illustration.loss import LossWeights, compute_binding_loss

UnetArguments = Mapping[str, Any]
FLOAT16_LOSS_SCALE = 256
"""Keeps the small gradients of the UNet's activations above float16's underflow."""


@dataclass(frozen=True)
class Conditioning:
    """The UNet's keyword arguments, for one image.

    Attributes:
        prompt: for the prompt alone.
        guidance_batch: for a batch of the negative prompt and the prompt, in that order. None
            disables classifier-free guidance.
    """

    prompt: UnetArguments
    guidance_batch: UnetArguments | None


class Denoiser:
    """Runs a UNet on a batch of latents that share their prompts.

    Args:
        unet: a `UNet2DConditionModel`, of which the caller has exclusive use.
        conditioning: the encoded prompts.
        on_attention: called with the cross-attention of each noise prediction, of shape
            (image, token, height, width).
    """

    def __init__(
        self,
        unet: Any,
        conditioning: Conditioning,
        on_attention: Callable[[Tensor], None] | None = None,
    ) -> None:
        self.dtype = unet.dtype
        self._unet = unet
        self._conditioning = conditioning
        self._on_attention = on_attention

    def predict_noise(self, latent: Tensor, timestep: Tensor, guidance: float | None) -> Tensor:
        """Return the float32 prediction, with classifier-free guidance unless that is None."""
        if guidance is None or self._conditioning.guidance_batch is None:
            return self._run_unet(latent, latent, timestep, self._conditioning.prompt)
        batch = torch.cat([latent, latent])
        predictions = self._run_unet(latent, batch, timestep, self._conditioning.guidance_batch)
        negative, positive = predictions.chunk(2)
        return negative + guidance * (positive - negative)

    def compute_gradient(self, latent: Tensor, timestep: Tensor, weights: LossWeights) -> Tensor:
        """Return the gradient of each image's binding loss with respect to its latent."""
        # The backward pass takes a gigabyte for each image, and only CUDA recovers from a shortage.
        chunk_size = len(latent) if latent.is_cuda else 1
        gradients = []
        for chunk in latent.split(chunk_size):
            arguments = _repeat_arguments(self._conditioning.prompt, len(chunk))
            gradients.append(
                compute_binding_gradient(self._unet, chunk, timestep, arguments, weights)
            )
        return torch.cat(gradients)

    def _run_unet(
        self, latent: Tensor, batch: Tensor, timestep: Tensor, arguments: UnetArguments
    ) -> Tensor:
        arguments = _repeat_arguments(arguments, len(latent))
        if self._on_attention is None:
            return compute_prediction(self._unet, batch, timestep, arguments)
        unet = get_uncompiled(self._unet)
        with collect_cross_attention(unet, latent) as get_attention:
            prediction = compute_prediction(unet, batch, timestep, arguments)
        self._on_attention(get_attention())
        return prediction


def compute_prediction(
    unet: Any, latent: Tensor, timestep: Tensor, arguments: UnetArguments
) -> Tensor:
    """Return the UNet's output in float32."""
    return unet(latent, timestep, **arguments).sample.float()


@torch.enable_grad()
def compute_binding_gradient(
    unet: Any, latent: Tensor, timestep: Tensor, arguments: UnetArguments, weights: LossWeights
) -> Tensor:
    """Return the gradient of the binding loss with respect to `latent`, the UNet's input."""
    latent = latent.detach().requires_grad_()
    attention = compute_cross_attention(unet, latent, timestep, arguments)
    is_float16 = arguments["encoder_hidden_states"].dtype == torch.float16
    scale = FLOAT16_LOSS_SCALE if is_float16 else 1
    loss = compute_binding_loss(attention, weights).sum()
    return torch.autograd.grad(loss * scale, latent)[0] / scale


def _repeat_arguments(arguments: UnetArguments, image_count: int) -> UnetArguments:
    if image_count == 1:
        return arguments
    return tree_map_only(Tensor, lambda value: value.repeat_interleave(image_count, 0), arguments)
