"""Image-text similarity with the default SigLIP 2, frozen, on the fastest encoders."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from trope import progress
from trope.data.images import ImageInput, open_image
from trope.models.encoder_factory import select_image_encoder, select_text_encoder
from trope.models.spec import SIGLIP_IMAGE_SPEC, SIGLIP_TEXT_SPEC
from trope.parallel import map_parallel

BATCH_SIZE = 8


class SiglipSimilarity:
    """Owns both towers, and loads each on first use. Thread safe.

    Args:
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: the image tower's. The text tower stays in float32, to allow batches.
    """

    def __init__(self, device: str = "auto", precision: str = "auto") -> None:
        self._image_encoder = select_image_encoder(SIGLIP_IMAGE_SPEC, device, precision)
        self._text_encoder = select_text_encoder(SIGLIP_TEXT_SPEC, device, "float32")

    def load(self) -> Self:
        """Load both towers now, and return this object."""
        self._image_encoder.load()
        self._text_encoder.load()
        return self

    def compute_similarities(
        self, texts: Sequence[str], images: Sequence[ImageInput]
    ) -> np.ndarray:
        """Return cosine similarities of shape (text, image)."""
        return self.compare_embeddings(self.compute_text_embeddings(texts), images)

    def compute_text_embeddings(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit-length embedding of each text, for `compare_embeddings`."""
        embeddings = self._text_encoder.encode([text.lower() for text in texts])  # as in training
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)

    def compare_embeddings(
        self, text_embeddings: np.ndarray, images: Sequence[ImageInput]
    ) -> np.ndarray:
        """Return cosine similarities of shape (text, image), decoding one batch at a time."""
        columns = []
        for start in progress.track_progress("Scoring", range(0, len(images), BATCH_SIZE)):
            batch = map_parallel(open_image, images[start : start + BATCH_SIZE])
            _mean_tokens, pooled_outputs = np.hsplit(self._image_encoder.encode(batch), 2)
            # One product for each image, so that equal images get exactly equal scores.
            columns += [text_embeddings @ row / np.linalg.norm(row) for row in pooled_outputs]
        return np.column_stack(columns)
