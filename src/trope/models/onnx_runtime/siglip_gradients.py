"""The backward pass of the graphs `siglip_layer` and `siglip_pooling`, for heat maps.

Each function takes a score's gradient at an operation's output, and returns that at its input.
"""

from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from trope.models.onnx_runtime.graph import Arrays

HEAD_COUNT = 12
ATTENTION_SCALE = 0.125
LAYER_NORM_EPSILON = 1e-6
# GELU(x) = x * (1 + tanh(GELU_SCALE * (x + GELU_CUBIC * x**3))) / 2
GELU_SCALE = sqrt(2 / pi)
GELU_CUBIC = 0.044715


class Step(NamedTuple):
    """One run of a graph."""

    tokens: np.ndarray
    weights: Arrays
    outputs: Arrays


def backpropagate_layer(step: Step, gradient: np.ndarray) -> np.ndarray:
    """Return the gradient at a layer's tokens, from the `gradient` at the output of `step`."""
    weights = step.weights
    at_attended = _backpropagate_feed_forward(step, weights["layer_norm2_weight"], gradient)
    at_context = at_attended @ weights["self_attn_out_proj_weight"]
    at_query, at_key, at_value = _backpropagate_attention(step.outputs, at_context)
    at_normalized = at_query @ weights["self_attn_q_proj_weight"]
    at_normalized += at_key @ weights["self_attn_k_proj_weight"]
    at_normalized += at_value @ weights["self_attn_v_proj_weight"]
    norm_weight = weights["layer_norm1_weight"]
    return at_attended + _backpropagate_layer_norm(step.tokens, norm_weight, at_normalized)


def backpropagate_pooling(step: Step, gradient: np.ndarray) -> np.ndarray:
    """Return the gradient at the last tokens, from the `gradient` at the embedding of `step`."""
    weights = step.weights
    at_mean, at_pooled = np.hsplit(gradient[None], 2)
    at_attended = _backpropagate_feed_forward(step, weights["layernorm_weight"], at_pooled)
    at_context = at_attended @ weights["attention_out_proj_weight"]
    _, at_key, at_value = _backpropagate_attention(step.outputs, at_context)
    _, key_weight, value_weight = np.split(weights["attention_in_proj_weight"], 3)
    at_normalized = at_key @ key_weight + at_value @ value_weight + at_mean / len(step.tokens)
    return _backpropagate_layer_norm(step.tokens, weights["post_layernorm_weight"], at_normalized)


def _backpropagate_feed_forward(
    step: Step, norm_weight: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    at_activated = gradient @ step.weights["mlp_fc2_weight"]
    at_expanded = at_activated * _compute_gelu_derivative(step.outputs["expanded"])
    at_normalized = at_expanded @ step.weights["mlp_fc1_weight"]
    attended = step.outputs["attended"]
    return gradient + _backpropagate_layer_norm(attended, norm_weight, at_normalized)


def _compute_gelu_derivative(x: np.ndarray) -> np.ndarray:
    cubic_term = GELU_CUBIC * x * x
    tanh = np.tanh(GELU_SCALE * x * (1 + cubic_term))
    inner_derivative = GELU_SCALE * (1 + 3 * cubic_term)
    return (1 + tanh + x * (1 - tanh * tanh) * inner_derivative) / 2


def _backpropagate_attention(outputs: Arrays, gradient: np.ndarray) -> list[np.ndarray]:
    """Return the gradients at the query, the key and the value."""
    query, key, value = (_split_heads(outputs[name]) for name in ("query", "key", "value"))
    probabilities = outputs["probabilities"][0]
    at_context = _split_heads(gradient)
    at_probabilities = at_context @ value.mT
    weighted_mean = np.vecdot(at_probabilities, probabilities)[..., None]
    at_products = ATTENTION_SCALE * probabilities * (at_probabilities - weighted_mean)
    at_heads = (at_products @ key, at_products.mT @ query, probabilities.mT @ at_context)
    return [np.hstack(list(heads)) for heads in at_heads]


def _split_heads(rows: np.ndarray) -> np.ndarray:
    """Return (head, token, head width)."""
    return rows.reshape(len(rows), HEAD_COUNT, -1).swapaxes(0, 1)


def _backpropagate_layer_norm(
    inputs: np.ndarray, weight: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    deviation = np.sqrt(inputs.var(1, keepdims=True) + LAYER_NORM_EPSILON)
    standardized = (inputs - inputs.mean(1, keepdims=True)) / deviation
    at_standardized = gradient * weight
    centered = at_standardized - at_standardized.mean(1, keepdims=True)
    radial = standardized * (at_standardized * standardized).mean(1, keepdims=True)
    return (centered - radial) / deviation
