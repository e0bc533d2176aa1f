"""The interface of a head: the trained part of a detector, which sits on frozen encoders."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np

from trope.detection.arrays import Embeddings, Predictions, Tensors, TrainingData
from trope.detection.config import DetectorConfig

EncodeTexts = Callable[[Sequence[str]], np.ndarray]


class Head(ABC):
    """Maps embeddings to predictions. All that it has learned is in `tensors`."""

    uses_validation: ClassVar[bool]
    """Whether `fit` chooses a setting on validation rows, and so cannot be trained on them."""
    requires_image: ClassVar[bool]
    """Whether a head that was trained with images needs one for every prediction."""
    supports_fusion: ClassVar[bool]
    """Whether `DetectorConfig.fusion` has an effect."""
    supports_explanations: ClassVar[bool]

    def __init__(self, config: DetectorConfig, tensors: Tensors) -> None:
        self.config = config
        self.tensors = tensors

    @classmethod
    @abstractmethod
    def fit(
        cls,
        config: DetectorConfig,
        data: TrainingData,
        validation: TrainingData,
        encode_texts: EncodeTexts,
    ) -> tuple[Self, np.ndarray]:
        """Return a trained head, and its metaphor probabilities for held-out rows.

        Those rows are `validation`'s if `uses_validation`, and otherwise `data`'s, each predicted
        without its group. `encode_texts` is the frozen text encoder.
        """

    @abstractmethod
    def predict(self, embeddings: Embeddings, row_count: int) -> Predictions:
        """Predict `row_count` rows. `embeddings` lacks a modality that no row has."""
