"""Running a causal language model on many continuations of one shared prefix."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache
from transformers.cache_utils import DynamicLayer

from trope.files import compute_fingerprint
from trope.models.cache import open_artifact
from trope.models.chat.attention import use_grouped_attention
from trope.models.chat.kv_cache import PreallocatedKVCacheLayer, load_kv_cache, save_kv_cache

# Sequence ids of cache positions that belong to no continuation.
PREFIX_ID = -1
DISCARDED_ID = -2
MAX_PASS_TOKENS = 256  # bounds the memory of the activations and the mask


def count_common_prefix(first: list[int], second: list[int]) -> int:
    """Return how many leading tokens the two sequences share."""
    for index, (first_token, second_token) in enumerate(zip(first, second, strict=False)):
        if first_token != second_token:
            return index
    return min(len(first), len(second))


class PackedDecoder:
    """Packs all continuations into one batch row, and separates them with the attention mask.

    The prefix is therefore computed and stored once, nothing is padded, and each continuation can
    advance by its own number of tokens in one forward pass. Not thread safe.
    """

    def __init__(self, model: Any, prefix: list[int], fingerprint: str | None = None) -> None:
        """Compute the prefix. With `fingerprint`, which names the weights, it is kept on disk."""
        use_grouped_attention(model)
        self.model = model
        self.prefix = prefix
        self._cache = Cache(layer_class_to_replicate=PreallocatedKVCacheLayer)
        self._cached_sequence_ids = torch.empty(0, dtype=torch.long)  # one per cache position
        self._sequences: dict[int, list[int]] = {}
        if fingerprint is None:
            self.compute_next_logits({PREFIX_ID: prefix})
            return
        name = f"prefix-{compute_fingerprint(fingerprint, prefix)[:32]}"
        with open_artifact(name, self._compute_and_save_prefix) as directory:
            self._cache = load_kv_cache(directory)
        self._cached_sequence_ids = torch.full((len(prefix),), PREFIX_ID)

    def reset(self) -> None:
        """Discard everything after the prefix."""
        for layer in self._cache.layers:
            layer.length = len(self.prefix)
        self._cached_sequence_ids = self._cached_sequence_ids[: len(self.prefix)]
        self._sequences = {}

    def compute_next_logits(self, sequences: Mapping[int, list[int]]) -> Tensor:
        """Compute the next-token logits of each continuation.

        Args:
            sequences: each continuation's tokens by its id. Only the tokens that differ from the
                previous call with that id are computed.

        Returns:
            A tensor of shape (sequences, vocabulary).
        """
        input_ids: list[int] = []
        position_ids: list[int] = []
        sequence_ids: list[int] = []
        last_indices: list[int] = []
        for sequence_id, tokens in sequences.items():
            reused_count = self._rewind_sequence(sequence_id, tokens)
            offset = 0 if sequence_id == PREFIX_ID else len(self.prefix)
            input_ids += tokens[reused_count:]
            position_ids += range(offset + reused_count, offset + len(tokens))
            sequence_ids += [sequence_id] * (len(tokens) - reused_count)
            last_indices.append(len(input_ids) - 1)

        is_last = torch.zeros(len(input_ids), dtype=torch.bool)
        is_last[last_indices] = True
        columns = [*map(torch.tensor, (input_ids, position_ids, sequence_ids)), is_last]
        chunks = zip(*(column.split(MAX_PASS_TOKENS) for column in columns), strict=True)
        return torch.cat([self._run_model(*chunk) for chunk in chunks])

    def _run_model(
        self, input_ids: Tensor, position_ids: Tensor, sequence_ids: Tensor, is_last: Tensor
    ) -> Tensor:
        """Append tokens to the cache, and return the logits of those for which `is_last`."""
        self._cached_sequence_ids = torch.cat([self._cached_sequence_ids, sequence_ids])
        device = self.model.device
        output = self.model(
            input_ids[None].to(device),
            position_ids=position_ids[None].to(device),
            attention_mask=self._build_attention_mask(sequence_ids).to(device),
            cache=self._cache,
            logits_to_keep=is_last.nonzero()[:, 0].to(device),
        )
        return output.logits[0]

    def _compute_and_save_prefix(self, directory: Path) -> None:
        self.compute_next_logits({PREFIX_ID: self.prefix})
        save_kv_cache(self._cache, directory)

    def _rewind_sequence(self, sequence_id: int, tokens: list[int]) -> int:
        """Discard the cache positions that `tokens` no longer matches; return how many remain."""
        reused_count = count_common_prefix(self._sequences.get(sequence_id, []), tokens[:-1])
        cache_positions = (self._cached_sequence_ids == sequence_id).nonzero()
        self._cached_sequence_ids[cache_positions[reused_count:]] = DISCARDED_ID
        self._sequences[sequence_id] = tokens
        return reused_count

    def _build_attention_mask(self, query_ids: Tensor) -> Tensor:
        """Let each new token attend to the prefix and to earlier tokens of its own sequence."""
        key_ids = self._cached_sequence_ids
        past_length = len(key_ids) - len(query_ids)
        is_same_sequence = key_ids == query_ids[:, None]
        is_visible = (is_same_sequence | (key_ids == PREFIX_ID)).tril(past_length)
        mask = torch.zeros(is_visible.shape, dtype=self.model.dtype)
        return mask.masked_fill_(~is_visible, -torch.inf)[None, None]


class SeparateDecoder:
    """Keeps one cache for each continuation. Not thread safe.

    For models with sliding windows or recurrent state, whose sequences a mask cannot separate.
    """

    def __init__(self, model: Any, prefix: list[int]) -> None:
        self.model = model
        self.prefix = prefix
        self._states: dict[int, tuple[list[int], Any]] = {}

    def reset(self) -> None:
        """Discard all continuations."""
        self._states = {}

    def compute_next_logits(self, sequences: Mapping[int, list[int]]) -> Tensor:
        """See `PackedDecoder.compute_next_logits`."""
        logits = []
        for sequence_id, continuation in sequences.items():
            tokens = self.prefix + continuation
            cached_tokens, cache = self._states.get(sequence_id, ([], None))
            is_extension = count_common_prefix(cached_tokens, tokens[:-1]) == len(cached_tokens)
            if cache is None or not is_extension:
                cached_tokens, cache = [], DynamicCache(config=self.model.config)
            self._states[sequence_id] = tokens, cache
            input_ids = torch.tensor([tokens[len(cached_tokens) :]], device=self.model.device)
            logits.append(self.model(input_ids, cache=cache).logits[0, -1])
        return torch.stack(logits)


Decoder = PackedDecoder | SeparateDecoder


def create_decoder(model: Any, prefix: list[int], fingerprint: str | None) -> Decoder:
    """Return the fastest decoder that the model's architecture supports."""
    cache_layers = DynamicCache(config=model.config).layers
    has_full_attention = all(type(layer) is DynamicLayer for layer in cache_layers)
    accepts_custom_mask = model.is_backend_compatible()
    if has_full_attention and accepts_custom_mask:
        return PackedDecoder(model, prefix, fingerprint)
    return SeparateDecoder(model, prefix)
