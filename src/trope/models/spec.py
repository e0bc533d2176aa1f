"""Naming a model without loading it."""

from dataclasses import dataclass
from typing import Literal

SIGLIP = "google/siglip2-base-patch16-224"
SIGLIP_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MINILM_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
GPT2 = "openai-community/gpt2"
PARSERS = PAPER_PARSER, SMALL_PARSER = "en_core_web_trf", "en_core_web_sm"
Pooling = Literal["own", "first", "mean", "max"]
"""The model's own pooled output, its first token, or the mean or maximum over its tokens."""


@dataclass(frozen=True)
class EncoderSpec:
    """Which model computes an embedding, and how.

    Attributes:
        model: a hub id or a directory.
        pooling: the embedding is the concatenation of these.
        max_tokens: the number of tokens at which a text is truncated.
        layers: run only this many of the model's layers.
        revision: the hub commit to load. By default, the main branch.
    """

    model: str
    pooling: tuple[Pooling, ...]
    max_tokens: int = 64
    layers: int | None = None
    revision: str | None = None


SIGLIP_IMAGE_SPEC = EncoderSpec(SIGLIP, ("mean", "own"), revision=SIGLIP_REVISION)
SIGLIP_TEXT_SPEC = EncoderSpec(SIGLIP, ("own",), revision=SIGLIP_REVISION)
