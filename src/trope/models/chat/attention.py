"""Grouped-query attention under a custom mask, without a copy of the KV cache for each group."""

from typing import Any

from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

IMPLEMENTATION_NAME = "trope_grouped"


def use_grouped_attention(model: Any) -> None:
    """Replace the model's SDPA, which repeats the keys and values whenever it is given a mask."""
    if model.config._attn_implementation == "sdpa":
        AttentionInterface.register(IMPLEMENTATION_NAME, _compute_attention)
        AttentionMaskInterface.register(IMPLEMENTATION_NAME, eager_mask)  # always additive
        model.set_attn_implementation(IMPLEMENTATION_NAME)


def _compute_attention(
    _module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Treat the query heads that share a key head as more tokens of one head."""
    batch_size, head_count, token_count, head_size = query.shape
    group_size = head_count // key.shape[1]
    grouped_query = query.reshape(batch_size, -1, group_size * token_count, head_size)
    grouped_mask = attention_mask.to(query.dtype).repeat(1, 1, group_size, 1)
    output = functional.scaled_dot_product_attention(
        grouped_query, key, value, grouped_mask, scale=scaling
    )
    return output.reshape(batch_size, head_count, token_count, -1).transpose(1, 2), None
