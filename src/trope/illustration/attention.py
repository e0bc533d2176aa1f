"""Cross-attention maps at a quarter of the latent's height and width.

The UNet keeps its fused attention kernels. Forward hooks rebuild only the required matrices from
the queries and keys, and abort the forward pass after the last one.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from math import ceil
from typing import Any

import torch
from torch import Tensor

MAP_LEVEL = 2
"""The UNet level whose attention is used. Each level halves the resolution."""


class _StopForwardPassError(Exception):
    """Raised by a hook once every map is collected."""


def find_map_layers(unet: Any) -> list[Any]:
    """Return the cross-attention layers at `MAP_LEVEL`, in execution order."""
    level_count = len(unet.down_blocks)
    if level_count <= MAP_LEVEL:
        return []
    blocks = [unet.down_blocks[MAP_LEVEL]]
    if level_count == MAP_LEVEL + 1 and unet.mid_block:
        blocks.append(unet.mid_block)
    blocks.append(unet.up_blocks[level_count - 1 - MAP_LEVEL])
    layers = []
    for block in blocks:
        for name, layer in block.named_modules():
            if name.endswith("attn2") and layer.is_cross_attention:
                layers.append(layer)
    return layers


def find_attention_problem(unet: Any) -> str | None:
    """Return why `compute_cross_attention` cannot run on `unet`, or None if it can."""
    layers = find_map_layers(unet)
    if not layers:
        return "the model has no cross-attention at a quarter of the latent's size"
    # These processors bypass `to_k`, so its hook would never run.
    if any(type(layer.processor).__name__.startswith("Fused") for layer in layers):
        return "the model's attention projections are fused"
    return None


def compute_cross_attention(
    unet: Any, latent: Tensor, timestep: Tensor, conditioning: Mapping[str, Any]
) -> Tensor:
    """Run the UNet as far as its last map layer, and average the maps over heads and layers.

    Args:
        unet: a `UNet2DConditionModel`, of which the caller has exclusive use.
        latent: the UNet's input.
        timestep: the scheduler's timestep.
        conditioning: the UNet's keyword arguments for the prompt.

    Returns:
        A float32 tensor of shape (image, token, height, width).
    """
    unet = get_uncompiled(unet)
    with (
        collect_cross_attention(unet, latent, stop_early=True) as get_attention,
        suppress(_StopForwardPassError),
    ):
        unet(latent.to(unet.dtype), timestep, **conditioning)
    return get_attention()


def get_uncompiled(unet: Any) -> Any:
    """Return the module inside a compiled UNet, whose graph would ignore new hooks."""
    return getattr(unet, "_orig_mod", unet)


@contextmanager
def collect_cross_attention(
    unet: Any, latent: Tensor, stop_early: bool = False
) -> Iterator[Callable[[], Tensor]]:
    """Hook the map layers for one forward pass, and yield a function that returns their mean.

    Args:
        unet: an uncompiled UNet, of which the caller has exclusive use.
        latent: gives the maps' size. They are those of the last `len(latent)` items of the batch,
            which under classifier-free guidance have the prompt.
        stop_early: whether the last map layer raises `_StopForwardPassError`.
    """
    layers = find_map_layers(unet)
    image_count = len(latent)
    queries: list[Tensor] = []
    maps: list[Tensor] = []

    def store_query(_module: Any, _inputs: Any, query: Tensor) -> None:
        queries.append(query[-image_count:])

    def store_map(_module: Any, _inputs: Any, key: Tensor) -> None:
        maps.append(_compute_attention_matrix(layers[len(maps)], queries.pop(), key[-image_count:]))
        if stop_early and len(maps) == len(layers):
            raise _StopForwardPassError

    def get_attention() -> Tensor:
        map_size = [ceil(side / 2**MAP_LEVEL) for side in latent.shape[-2:]]
        return torch.stack(maps).mean(0).mT.unflatten(2, map_size)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.to_q.register_forward_hook(store_query))
            hooks.enter_context(layer.to_k.register_forward_hook(store_map))
        yield get_attention


def _compute_attention_matrix(layer: Any, query: Tensor, key: Tensor) -> Tensor:
    """Return softmax(QK^T * scale) of shape (image, pixel, token), averaged over heads."""
    query_heads = query.float().unflatten(2, (layer.heads, -1))
    key_heads = key.float().unflatten(2, (layer.heads, -1)) * layer.scale
    logits = torch.einsum("iphd,ithd->ihpt", query_heads, key_heads)
    return logits.softmax(-1).mean(1)
