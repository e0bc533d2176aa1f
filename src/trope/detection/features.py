"""From images and texts to embeddings, through OCR and the frozen encoders."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from trope.data.examples import Example
from trope.data.images import open_image
from trope.data.text import normalize_text
from trope.detection.arrays import Embeddings
from trope.models.base_encoder import BaseEncoder
from trope.models.cache import get_or_compute_cached
from trope.models.encoder_factory import select_image_encoder, select_text_encoder
from trope.models.ocr import get_ocr_engine
from trope.models.spec import EncoderSpec
from trope.parallel import map_parallel

MIN_SHORT_SIDE = 448


class Featurizer:
    """Owns a detector's encoders. Each is created on first use."""

    def __init__(
        self,
        specs: dict[str, EncoderSpec],
        raw_text: bool = False,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        self.specs = specs
        self.raw_text = raw_text
        self.device = device
        self.precision = precision
        self._encoders: dict[str, BaseEncoder] = {}
        self._lock = threading.Lock()

    def get_encoder(self, modality: str) -> BaseEncoder:
        """Return the encoder of "image" or "text"."""
        with self._lock:
            if modality not in self._encoders:
                select = select_image_encoder if modality == "image" else select_text_encoder
                self._encoders[modality] = select(self.specs[modality], self.device, self.precision)
            return self._encoders[modality]

    def prepare_text(self, text: str | None) -> str:
        """Return the text as the encoder sees it, which is empty if it has no words."""
        return (text or "").strip() if self.raw_text else normalize_text(text or "")

    def encode(self, images: Sequence[Image.Image | None], texts: Sequence[str]) -> Embeddings:
        """Encode without the cache. A modality that no row has is left out, and not loaded."""
        inputs: dict[str, Sequence[Any]] = {
            "image": images,
            "text": [self.prepare_text(text) for text in texts],
        }
        embeddings = {}
        for modality, items in inputs.items():
            if modality in self.specs and any(items):
                present = self.get_encoder(modality).encode([item for item in items if item])
                embeddings[modality] = _fill_absent_rows(present, items)
        return embeddings

    def encode_examples(self, examples: Sequence[Example]) -> Embeddings:
        """Like `encode`, but computed only for content that is not in the cache."""
        embeddings = {}
        with_image = [example for example in examples if example.image is not None]
        if "image" in self.specs and with_image:
            embeddings["image"] = self._encode_cached(
                "image",
                [example.image_digest for example in examples],
                lambda index: load_downscaled_image(with_image[index]),
            )
        texts = [self.prepare_text(example.text) for example in examples]
        if "text" in self.specs and any(texts):
            embeddings["text"] = self.encode_texts(texts)
        return embeddings

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Encode texts as they are, through the cache."""
        non_empty = [text for text in texts if text]
        return self._encode_cached("text", [text.encode() for text in texts], non_empty.__getitem__)

    def _encode_cached(
        self, modality: str, contents: list[bytes], load_item: Callable[[int], Any]
    ) -> np.ndarray:
        """`load_item` takes an index among the `contents` that are not empty."""
        encoder = self.get_encoder(modality)

        def encode_batch(indices: list[int]) -> list[bytes]:
            return [row.tobytes() for row in encoder.encode(map_parallel(load_item, indices))]

        present = [content for content in contents if content]
        rows = get_or_compute_cached(
            f"Encoding {modality}s", encoder.get_fingerprint(), present, encode_batch
        )
        matrix = np.frombuffer(b"".join(rows), np.float32).reshape(len(present), -1)
        return _fill_absent_rows(matrix, contents)


def fill_missing_text(examples: Sequence[Example]) -> list[Example]:
    """Return the examples, with text from OCR for those that have an image and no text."""
    pending = [e for e in examples if e.image is not None and e.text is None]
    if not pending:
        return list(examples)
    ocr = get_ocr_engine()

    def read_text(index: int) -> bytes:
        example = pending[index]
        assert example.image is not None
        return ocr.read_text(open_image(example.image, example.page)).encode()

    digests = [example.image_digest for example in pending]
    texts = get_or_compute_cached(
        "Reading text", ocr.fingerprint, digests, lambda indices: map_parallel(read_text, indices)
    )
    text_by_digest = dict(zip(digests, texts, strict=True))
    return [
        replace(
            example, text=example.text or text_by_digest.get(example.image_digest, b"").decode()
        )
        for example in examples
    ]


def downscale_image(image: Image.Image) -> Image.Image:
    """Reduce an image to what an encoder needs, so that a batch of posters fits in memory."""
    return image.reduce(max(1, min(image.size) // MIN_SHORT_SIDE))


def load_downscaled_image(example: Example) -> Image.Image:
    """Decode the image of an example that has one, and downscale it."""
    assert example.image is not None
    return downscale_image(open_image(example.image, example.page))


def _fill_absent_rows(present_rows: np.ndarray, items: Sequence[Any]) -> np.ndarray:
    matrix = np.zeros((len(items), present_rows.shape[1]), np.float32)
    matrix[[bool(item) for item in items]] = present_rows
    return matrix
