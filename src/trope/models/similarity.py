"""Image-text similarity with any model on torch, which the retrieval benchmark can fine-tune."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trope import progress
from trope.data.images import ImageInput, open_image
from trope.errors import TropeError
from trope.models import hub, kernels
from trope.models.device import DeviceConfig, resolve_device
from trope.models.encoders import tokenize_texts
from trope.parallel import map_parallel

BATCH_SIZE = 16
MAX_TEXT_TOKENS = 64
RERANK_COUNT = 128
RERANK_OFFSET = 100
"""Added to a reranked pair's score, so that it exceeds every cosine similarity."""


class SimilarityModel:
    """A loaded model with a text tower and an image tower, such as SigLIP or CLIP.

    The methods that return arrays are thread safe, and those that return tensors differentiable.

    Args:
        name: a hub id or a directory.
        device_config: the device, with float32 as its precision.
    """

    model_class_name = "AutoModel"

    def __init__(self, name: str, device_config: DeviceConfig) -> None:
        self.device_config = device_config
        self.model = _load_component(
            self.model_class_name, name, use_safetensors=True, dtype=torch.float32
        )
        self.model.to(device_config.device)
        self._tokenizer = hub.load_tokenizer(name, "scorer")
        # Pillow's resizing, so that scores do not depend on whether torchvision is installed.
        self._image_processor = _load_component("AutoImageProcessor", name, backend="pil")
        self._lock = threading.Lock()  # a tokenizer is not thread safe

    def compute_similarities(
        self, texts: Sequence[str], images: Sequence[ImageInput]
    ) -> np.ndarray:
        """Score each text against each image.

        Args:
            texts: at least one text.
            images: at least one path or PIL image. Only one batch is decoded at a time.

        Returns:
            A float32 array of shape (text, image). Higher means more similar.
        """
        with self._lock, torch.no_grad():
            return self._compute_scores(texts, images).cpu().numpy()

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return a unit-length float32 embedding for each text."""
        return normalize_rows(self.model.get_text_features(**self._tokenize(texts)).pooler_output)

    def embed_images(self, images: Sequence[ImageInput]) -> Tensor:
        """Return a unit-length float32 embedding for each image."""
        pixel_values = self._preprocess_images(images)
        return normalize_rows(self.model.get_image_features(pixel_values).pooler_output)

    def _compute_scores(self, texts: Sequence[str], images: Sequence[ImageInput]) -> Tensor:
        """Return the cosine similarities, of shape (text, image)."""
        batches = [texts[start : start + BATCH_SIZE] for start in range(0, len(texts), BATCH_SIZE)]
        columns = []
        with self._use_fast_kernels():
            text_matrix = torch.cat([self.embed_texts(batch) for batch in batches])
            for start in progress.track_progress("Scoring", range(0, len(images), BATCH_SIZE)):
                image_embeddings = self.embed_images(images[start : start + BATCH_SIZE])
                columns.append(text_matrix @ image_embeddings.T)
        return torch.cat(columns, 1).float()

    def _use_fast_kernels(self) -> Any:
        """Return a context with fast linear layers, which cannot run under autocast."""
        return kernels.use_fast_linear(self.device_config, not torch.is_autocast_enabled("cpu"))

    def _tokenize(self, texts: Sequence[str]) -> Any:
        """Return the text tower's inputs."""
        lowercase_texts = [text.lower() for text in texts]  # as these models were trained
        tokens = tokenize_texts(
            self._tokenizer, self.model.config, lowercase_texts, MAX_TEXT_TOKENS
        )
        return tokens.to(self.device_config.device)

    def _preprocess_images(self, images: Sequence[ImageInput]) -> Tensor:
        """Return the image tower's input."""
        inputs = self._image_processor(
            images=map_parallel(open_image, images),
            input_data_format="channels_last",
            return_tensors="pt",
        )
        return inputs.pixel_values.to(self.device_config.device)


class BlipSimilarityModel(SimilarityModel):
    """BLIP, whose matching head reads a text with an image and reranks the most similar pairs."""

    model_class_name = "BlipForImageTextRetrieval"

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        return normalize_rows(self.model.text_proj(self._encode_texts(texts)))

    def embed_images(self, images: Sequence[ImageInput]) -> Tensor:
        return self.project_image_states(self.encode_images(images))

    def _compute_scores(self, texts: Sequence[str], images: Sequence[ImageInput]) -> Tensor:
        """Return the similarities, with each text's and each image's best pairs reranked."""
        scores = super()._compute_scores(texts, images)
        image_ranks = scores.argsort(1, descending=True).argsort(1)
        text_ranks = scores.argsort(0, descending=True).argsort(0)
        is_reranked = (image_ranks < RERANK_COUNT) | (text_ranks < RERANK_COUNT)
        with self._use_fast_kernels():
            for column, image in enumerate(progress.track_progress("Reranking", images)):
                image_states = self.encode_images([image])
                for rows in is_reranked[:, column].nonzero()[:, 0].split(RERANK_COUNT):
                    logits = self.compute_match_logits(
                        [texts[row] for row in rows], image_states.expand(len(rows), -1, -1)
                    )
                    scores[rows, column] += RERANK_OFFSET + logits[:, 1].float()
        return scores

    def encode_images(self, images: Sequence[ImageInput]) -> Tensor:
        """Return the image tower's hidden states, of shape (image, patch, channel)."""
        return self.model.vision_model(self._preprocess_images(images)).last_hidden_state

    def project_image_states(self, image_states: Tensor) -> Tensor:
        """Return unit-length embeddings for the result of `encode_images`."""
        return normalize_rows(self.model.vision_proj(image_states[:, 0]))

    def compute_match_logits(self, texts: Sequence[str], image_states: Tensor) -> Tensor:
        """Return (mismatch, match) logits for each text with the image at the same index."""
        return self.model.itm_head(self._encode_texts(texts, image_states))

    def _encode_texts(self, texts: Sequence[str], image_states: Tensor | None = None) -> Tensor:
        tokens = self._tokenize(texts)
        output = self.model.text_encoder(
            tokens.input_ids,
            attention_mask=tokens.attention_mask,
            encoder_hidden_states=image_states,
        )
        return output.last_hidden_state[:, 0]


class LazySimilarityModel:
    """Loads a `SimilarityModel` on first use, under its own lock, and then holds it.

    Args:
        name: a hub id or a directory.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
    """

    def __init__(self, name: str, device: str = "auto") -> None:
        self._name = name
        self._device_config = resolve_device(device, "float32")
        self._model: SimilarityModel | None = None
        self._lock = threading.Lock()

    def load(self) -> SimilarityModel:
        """Load the model if necessary, and return it.

        Raises:
            TropeError: the model cannot be loaded, or is not an image-text model.
        """
        with self._lock:
            if self._model is None:
                self._model = _select_model_class(self._name)(self._name, self._device_config)
            return self._model


def normalize_rows(embeddings: Tensor) -> Tensor:
    """Scale each row to unit length, in float32."""
    return functional.normalize(embeddings.float(), dim=1)


def _select_model_class(name: str) -> type[SimilarityModel]:
    config = _load_component("AutoConfig", name)
    if not (hasattr(config, "text_config") and hasattr(config, "vision_config")):
        raise TropeError(
            f"{name} is not an image-text model. Give `scorer` one like SigLIP or BLIP."
        )
    return BlipSimilarityModel if config.model_type == "blip" else SimilarityModel


def _load_component(class_name: str, name: str, **arguments: Any) -> Any:
    import transformers

    loader = getattr(transformers, class_name).from_pretrained
    return hub.load_pretrained(loader, name, "scorer", trust_remote_code=False, **arguments)
