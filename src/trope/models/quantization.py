"""Language models with 4-bit or 8-bit weights, for CPUs, where memory limits size and speed.

transformers runs the model, so any architecture works, and ONNX Runtime its linear layers.
"""

import gc
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from trope import progress
from trope.errors import ModelError
from trope.files import compute_fingerprint
from trope.models.cache import open_artifact
from trope.models.quantized_matrices import (
    BLOCK_SIZE,
    QuantizedMatrices,
    QuantizedMatrix,
    save_matrices,
)

FORMAT_VERSION = 1
"""It changes whenever the same weights would be quantized differently."""
MIN_MODEL_SIZE = 500_000_000
"""A model with fewer parameters fits in float32, and quantized GPT-2 changes one token in six."""
MIN_4_BIT_MODEL_SIZE = 2_000_000_000
"""A model with fewer parameters loses too much at 4 bits, and fits in memory at 8."""
MIN_4_BIT_MATRIX_SIZE = 2_000_000
"""Smaller matrices, such as grouped attention's keys and values, are sensitive and cheap."""
MAX_MAPPED_BYTES = 500_000_000
ROWS_PER_CHUNK = 64  # a chunk's float32 copies fit the CPU's cache
EPSILON = 1e-12


def load_quantized_model(load_model: Callable[[], Any], revision: str) -> Any:
    """Return a model with quantized linear layers, which computes the rest in float32.

    The weights are quantized on first use, and then read from the cache.

    Args:
        load_model: returns the model in its checkpoint's dtype. Its weights are then a memory
            map of the file, which takes no memory until it is read.
        revision: identifies the model's weights.

    Raises:
        TropeError: the cache cannot be written, or is damaged.
    """
    model = load_model()
    layer_names = _list_linear_layers(model)
    with open_artifact(
        f"quantized-{compute_fingerprint(FORMAT_VERSION, BLOCK_SIZE, revision)[:32]}",
        lambda directory: save_matrices(_iter_quantized_matrices(load_model), directory),
    ) as directory:
        try:
            matrices = QuantizedMatrices(directory, len(layer_names), torch.get_num_threads())
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise ModelError(
                f"Cannot load the quantized weights in {directory}. Delete that directory, and"
                " they are computed again."
            ) from error
    for index, name in enumerate(layer_names):
        model.set_submodule(name, QuantizedLinear(matrices, index, model.get_submodule(name).bias))
    _convert_to_float32(model)
    return model


class QuantizedLinear(nn.Module):
    """A linear layer whose weights are the matrix at `index` in `matrices`."""

    def __init__(self, matrices: QuantizedMatrices, index: int, bias: Tensor | None) -> None:
        super().__init__()
        self.matrices = matrices
        self.index = index
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features), in float32."""
        outputs = torch.from_numpy(self.matrices.multiply(inputs.numpy(), self.index))
        return outputs if self.bias is None else outputs + self.bias


def quantize_matrix(weight: Tensor, bit_count: int) -> QuantizedMatrix:
    """Round each block of a (rows, columns) matrix to 2**bit_count levels that span its range."""
    chunks = [_quantize_rows(rows, bit_count) for rows in weight.split(ROWS_PER_CHUNK)]
    levels, scales, zero_points = (torch.cat(parts).numpy() for parts in zip(*chunks, strict=True))
    return QuantizedMatrix(levels, scales, zero_points, weight.shape[1], bit_count)


def _quantize_rows(rows: Tensor, bit_count: int) -> tuple[Tensor, Tensor, Tensor]:
    max_level = 2**bit_count - 1
    padded = functional.pad(rows.float(), (0, -rows.shape[1] % BLOCK_SIZE))
    blocks = padded.reshape(len(rows), -1, BLOCK_SIZE)
    # The range includes zero, since the zero point is itself a level.
    minimums = blocks.amin(2).clamp_max(0)
    maximums = blocks.amax(2).clamp_min(0)
    scales = ((maximums - minimums) / max_level).clamp_min(EPSILON)
    zero_points = (-minimums / scales).round()
    levels = torch.addcmul(zero_points[..., None], blocks, 1 / scales[..., None])
    levels = levels.round_().clamp_(0, max_level)
    return _pack_levels(levels, bit_count), scales, _pack_levels(zero_points, bit_count)


def _pack_levels(levels: Tensor, bit_count: int) -> Tensor:
    """Convert to bytes along the last axis. At 4 bits, a pair's first level is the low half."""
    if bit_count == 4:
        levels = functional.pad(levels, (0, levels.shape[-1] % 2))
        levels = torch.add(levels[..., 0::2], levels[..., 1::2], alpha=16)
    return levels.to(torch.uint8)


def _iter_quantized_matrices(load_model: Callable[[], Any]) -> Iterator[QuantizedMatrix]:
    model = load_model()
    is_large_model = model.num_parameters() >= MIN_4_BIT_MODEL_SIZE
    mapped_bytes = 0
    for name in progress.track_progress("Quantizing, once", _list_linear_layers(model)):
        if mapped_bytes > MAX_MAPPED_BYTES:
            # Pages that were read stay resident for as long as their memory map exists.
            model, mapped_bytes = load_model(), 0
            gc.collect()
        layer = model.get_submodule(name)
        weight = layer.weight.detach()
        if isinstance(layer, Conv1D):  # GPT-2's linear layer, transposed
            weight = weight.T
        is_output_layer = layer is model.get_output_embeddings()
        is_sensitive = is_output_layer or weight.numel() < MIN_4_BIT_MATRIX_SIZE
        mapped_bytes += weight.nbytes
        yield quantize_matrix(weight, 4 if is_large_model and not is_sensitive else 8)


def _list_linear_layers(model: nn.Module) -> list[str]:
    return [name for name, module in model.named_modules() if type(module) in (nn.Linear, Conv1D)]


def _convert_to_float32(model: Any) -> None:
    """Convert all but the embedding table, of whose memory map only a few rows are ever read."""
    embeddings = model.get_input_embeddings()
    table = embeddings.weight
    embeddings.weight = None
    model.float()
    embeddings.weight = table
    embeddings.register_forward_hook(lambda _module, _inputs, rows: rows.float())
