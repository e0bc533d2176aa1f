"""The multilingual MiniLM text encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trope.models.base_encoder import Adapters, BaseTextEncoder, EncodedTokens
from trope.models.onnx_runtime.graph import Arrays, Graph, choose_thread_count
from trope.models.onnx_runtime.tokenizer import PADDING_ID, MinilmTokenizer, TokenizedText
from trope.models.onnx_runtime.weights import load_snapshot, map_weights, select_weights
from trope.parallel import map_parallel

LAYER_COUNT = 12
MAX_BATCH_TOKENS = 384
"""A batch of this size has little padding, and its activations stay in the CPU's cache."""
PADDING_SCORE = -1e9


class _MinilmModel:
    def __init__(self, directory: Path, layer_count: int, adapters: Adapters) -> None:
        weights = _merge_adapters(map_weights(directory), adapters)
        self.tokenizer = MinilmTokenizer(directory)
        self._embedding_graph = Graph("minilm_embeddings")
        self._embedding_weights = select_weights(weights, "embeddings.")
        self._layer_graph = Graph("minilm_layer")
        self._layer_weights = [
            select_weights(weights, f"encoder.layer.{index}.") for index in range(layer_count)
        ]

    def encode_batch(self, texts: list[TokenizedText], thread_count: int) -> list[EncodedTokens]:
        length = max(len(text.ids) for text in texts)
        ids = np.full((len(texts), length), PADDING_ID, np.int64)
        for row, text in enumerate(texts):
            ids[row, : len(text.ids)] = text.ids
        positions = np.tile(np.arange(length, dtype=np.int64), len(texts))
        mask = np.where(ids == PADDING_ID, PADDING_SCORE, 0).astype(np.float32)[:, None, None]
        inputs = {"token_ids": ids.ravel(), "positions": positions}
        tokens = self._embedding_graph.run(inputs, self._embedding_weights, thread_count)["output"]
        for weights in self._layer_weights:
            inputs = {"tokens": tokens, "mask": mask}
            tokens = self._layer_graph.run(inputs, weights, thread_count)["output"]
        padded_embeddings = tokens.reshape(len(texts), length, -1)
        return [
            EncodedTokens(embeddings[: len(text.ids)], text.offsets)
            for text, embeddings in zip(texts, padded_embeddings, strict=True)
        ]


class MinilmEncoder(BaseTextEncoder):
    """Runs MiniLM with mean pooling, in float32 on the CPU, one batch in each thread."""

    def encode(self, items: Sequence[str]) -> np.ndarray:
        return np.stack([tokens.embeddings.mean(0) for tokens in self.encode_tokens(items)])

    def encode_tokens(self, texts: Sequence[str]) -> list[EncodedTokens]:
        model = self.load()
        tokenized = [model.tokenizer.tokenize(text, self.spec.max_tokens) for text in texts]
        batches = _group_by_length([len(text.ids) for text in tokenized])
        thread_count = choose_thread_count(len(batches))

        def encode_batch(indices: list[int]) -> list[EncodedTokens]:
            return model.encode_batch([tokenized[index] for index in indices], thread_count)

        tokens_by_index: dict[int, EncodedTokens] = {}
        for indices, results in zip(batches, map_parallel(encode_batch, batches), strict=True):
            tokens_by_index.update(zip(indices, results, strict=True))
        return [tokens_by_index[index] for index in range(len(texts))]

    def _load_model(self) -> _MinilmModel:
        def load_model(directory: Path) -> _MinilmModel:
            return _MinilmModel(directory, self.spec.layers or LAYER_COUNT, self.adapters)

        return load_snapshot(self.spec, self.parameter, load_model)


def _merge_adapters(weights: Arrays, adapters: Adapters) -> Arrays:
    """Like `lora.merge_adapters`, which needs torch."""
    merged = dict(weights)
    for path in {name.rpartition(".")[0] for name in adapters}:
        up, down = (adapters[f"{path}.{name}"].astype(np.float32) for name in ("up", "down"))
        merged[f"{path}.weight"] = weights[f"{path}.weight"] + up @ down
    return merged


def _group_by_length(lengths: list[int]) -> list[list[int]]:
    """Return batches of indices into `lengths`, each of at most `MAX_BATCH_TOKENS` once padded."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[index] > MAX_BATCH_TOKENS:
            batches.append([])
        batches[-1].append(index)
    return batches
