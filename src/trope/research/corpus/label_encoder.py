"""Embedding source and target labels with a multilingual text encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trope.data.paths import is_directory
from trope.models import hub, registry
from trope.models.base_encoder import BaseTextEncoder
from trope.models.cache import get_or_compute_cached
from trope.models.encoder_factory import select_text_encoder
from trope.models.spec import MINILM, MINILM_REVISION, EncoderSpec

BATCH_SIZE = 1024
"""Labels have few tokens, so it takes this many to give every core work."""


def embed_labels(model: str, labels: Sequence[str]) -> np.ndarray:
    """Return one unit-length embedding for each label, from the disk cache if possible.

    Args:
        model: The encoder's hub id or directory.
        labels: The texts to embed.
    """
    encoder = get_label_encoder(model)

    def encode_batch(indices: list[int]) -> list[bytes]:
        embeddings = encoder.encode([labels[index] for index in indices])
        return [embedding.tobytes() for embedding in embeddings]

    contents = [label.encode() for label in labels]
    fingerprint = encoder.get_fingerprint()
    buffers = get_or_compute_cached(
        "Encoding labels", fingerprint, contents, encode_batch, BATCH_SIZE
    )
    embeddings = np.stack([np.frombuffer(buffer, np.float32) for buffer in buffers])
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


def get_label_encoder(model: str) -> BaseTextEncoder:
    """Return the registry's encoder for `model`, a hub id or a directory."""
    if is_directory(model):
        model = str(Path(model).resolve())

    def create_encoder() -> BaseTextEncoder:
        spec = EncoderSpec(model, ("mean",), revision=MINILM_REVISION if model == MINILM else None)
        encoder = select_text_encoder(spec, "auto", "float32")
        encoder.parameter = "encoder"  # type: ignore[misc]
        return encoder

    key = (model, hub.get_local_state(model))
    return registry.get_or_create(BaseTextEncoder, key, create_encoder)  # type: ignore[type-abstract]
