"""Binding as a plain script runs it: a processor stores the maps, and the whole UNet runs."""

from contextlib import contextmanager

import torch

from trope.illustration.loss import compute_binding_loss


class UnfusedAttentionProcessor:
    """Appends each cross-attention map that has `pixel_count` rows to `maps`."""

    def __init__(self, maps, pixel_count):
        self.maps = maps
        self.pixel_count = pixel_count

    def __call__(self, attn, hidden_states, encoder_hidden_states, attention_mask=None):
        query = attn.head_to_batch_dim(attn.to_q(hidden_states))
        key = attn.head_to_batch_dim(attn.to_k(encoder_hidden_states))
        value = attn.head_to_batch_dim(attn.to_v(encoder_hidden_states))
        probabilities = attn.get_attention_scores(query, key)
        if probabilities.shape[1] == self.pixel_count:
            self.maps.append(probabilities.float().mean(0))
        return attn.to_out[0](attn.batch_to_head_dim(probabilities @ value))


@contextmanager
def use_unfused_attention(unet, pixel_count):
    """Yield a list that collects each cross-attention map of `pixel_count` pixels."""
    maps = []
    original_processors = unet.attn_processors
    processor = UnfusedAttentionProcessor(maps, pixel_count)
    cross_attention_names = [name for name in original_processors if ".attn2." in name]
    unet.set_attn_processor(original_processors | dict.fromkeys(cross_attention_names, processor))
    try:
        yield maps
    finally:
        unet.set_attn_processor(original_processors)


@torch.enable_grad()
def compute_binding_gradient(unet, latent, timestep, conditioning, weights):
    latent = latent.detach().requires_grad_()
    height, width = (side // 4 for side in latent.shape[-2:])
    with use_unfused_attention(unet, height * width) as maps:
        unet(latent.to(unet.dtype), timestep, **conditioning)
    attention = torch.stack(maps).mean(0).T.reshape(1, -1, height, width)
    return torch.autograd.grad(compute_binding_loss(attention, weights), latent)[0]
