"""A KV cache that grows without copying, and its file."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from trope.errors import ModelError

FILE_NAME = "states.safetensors"
CACHE_GROWTH_TOKENS = 1024


class PreallocatedKVCacheLayer(DynamicLayer):
    """A KV cache layer that grows in blocks. `DynamicLayer` copies itself for every token."""

    length = 0
    is_initialized: bool

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        """Append states of shape (batch, heads, tokens, head_size), and return all of them."""
        if not self.is_initialized:
            self._key_buffer = keys[:, :, :0]
            self._value_buffer = values[:, :, :0]
            self.is_initialized = True
        self._key_buffer = _write_states(self._key_buffer, self.length, keys)
        self._value_buffer = _write_states(self._value_buffer, self.length, values)
        self.length += keys.shape[2]
        return self.get_states()

    def get_states(self) -> tuple[Tensor, Tensor]:
        """Return the cached keys and values."""
        return self._key_buffer[:, :, : self.length], self._value_buffer[:, :, : self.length]

    def get_seq_length(self) -> int:
        """Return the number of cached tokens."""
        return self.length


def save_kv_cache(cache: Cache, directory: Path) -> None:
    """Write a cache of `PreallocatedKVCacheLayer` in `directory`."""
    states: dict[str, Tensor] = {}
    for index, layer in enumerate(cache.layers):
        keys, values = layer.get_states()
        states |= {f"keys.{index}": keys.contiguous(), f"values.{index}": values.contiguous()}
    (directory / FILE_NAME).write_bytes(save(states))


def load_kv_cache(directory: Path) -> Cache:
    """Read a cache that `save_kv_cache` wrote.

    Raises:
        ModelError: the file is damaged.
    """
    try:
        states = load_file(directory / FILE_NAME)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"Cannot load the prompt's KV cache in {directory}. Delete that directory, and it is"
            " computed again."
        ) from error
    cache = Cache(layer_class_to_replicate=PreallocatedKVCacheLayer)
    for index in range(len(states) // 2):
        cache.update(states[f"keys.{index}"], states[f"values.{index}"], index)
    return cache


def _write_states(buffer: Tensor, start: int, states: Tensor) -> Tensor:
    """Write `states` at token index `start`, and return the buffer, reallocated if it was full."""
    batch_size, head_count, token_count, head_size = states.shape
    end = start + token_count
    if end > buffer.shape[2]:
        larger = states.new_empty(batch_size, head_count, end + CACHE_GROWTH_TOKENS, head_size)
        larger[:, :, :start] = buffer[:, :, :start]
        buffer = larger
    buffer[:, :, start:end] = states
    return buffer
