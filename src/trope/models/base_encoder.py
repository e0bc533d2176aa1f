"""What the encoders have in common, whether torch or ONNX Runtime runs them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from trope.models import hub
from trope.models.spec import EncoderSpec

Adapters = Mapping[str, np.ndarray]
"""Low-rank updates from `lora.export_adapters`."""


class EncodedTokens(NamedTuple):
    """The tokens of one text, without padding."""

    embeddings: np.ndarray
    """(token, width)"""
    offsets: np.ndarray
    """(token, 2): each token's character span, which is empty for a special token."""


class LayerGradient(NamedTuple):
    """One layer's input and a score's gradient there: (token, width), or (channel, y, x)."""

    activations: np.ndarray
    gradients: np.ndarray


class ImageTrace(NamedTuple):
    """One image's forward pass, with what its backward pass needs."""

    embedding: np.ndarray
    backpropagate: Callable[[np.ndarray], list[LayerGradient]]
    """From a score's gradient at `embedding` to those at the layers of `select_traced_layers`."""


class BaseEncoder(ABC):
    """Owns one model, which it loads on first use, so that cached embeddings cost no loading."""

    parameter: ClassVar[str]
    """The parameter that selects another model."""
    tower: ClassVar[str]
    """The attribute that holds this modality's half of an image-text model."""

    def __init__(
        self, spec: EncoderSpec, precision: str = "float32", adapters: Adapters | None = None
    ) -> None:
        self.spec = spec
        self.precision = precision
        self.adapters = adapters or {}
        self._lock = threading.RLock()
        self._model: Any = None
        self._loaded_revision: str | None = None

    def load(self) -> Any:
        """Return the model, loading it if this is the first call."""
        with self._lock:
            if self._model is None:
                revision = self.get_revision()
                self._model = self._load_model()
                self._loaded_revision = revision
            return self._model

    def get_revision(self) -> str:
        """Return the revision of the loaded weights, or of those that would be loaded now."""
        if self._loaded_revision:
            return self._loaded_revision
        if self.spec.revision and not Path(self.spec.model).exists():
            return self.spec.revision
        return hub.get_revision(self.spec.model, self.parameter)

    def get_fingerprint(self) -> str:
        """Return a string that is equal only for encoders that give the same embeddings."""
        spec = self.spec
        settings = (spec.model, spec.pooling, spec.max_tokens, spec.layers)
        return repr((self.tower, settings, self.get_revision(), self.precision))

    @abstractmethod
    def encode(self, items: Sequence[Any]) -> np.ndarray:
        """Return one float32 embedding for each of `items`, independent of the others."""

    @abstractmethod
    def _load_model(self) -> Any: ...


class BaseImageEncoder(BaseEncoder):
    """Encodes RGB images."""

    parameter = "image_encoder"
    tower = "vision_model"

    @abstractmethod
    def trace_image(self, image: Any) -> ImageTrace:
        """Encode one PIL `image`, and keep what a backward pass needs."""


class BaseTextEncoder(BaseEncoder):
    """Encodes strings."""

    parameter = "text_encoder"
    tower = "text_model"

    @abstractmethod
    def encode_tokens(self, texts: Sequence[str]) -> list[EncodedTokens]:
        """Return the last layer's tokens for each of `texts`, independent of the others."""


def select_traced_layers(layers: Sequence[Any]) -> Sequence[Any]:
    """Return the later two thirds of `layers`, whose sum gives the most faithful heat map."""
    return layers[len(layers) // 3 :]
