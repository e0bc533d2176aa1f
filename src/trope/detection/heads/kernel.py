"""The default method: the image and the text are scored separately, then fused and calibrated.

It therefore trains on rows that have either input or both, and predicts from either or both.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from trope.detection.arrays import (
    Embeddings,
    Predictions,
    Tensors,
    TrainingData,
    add_key_prefix,
    compute_softmax,
    select_key_prefix,
)
from trope.detection.config import DetectorConfig
from trope.detection.heads.base import EncodeTexts, Head
from trope.detection.heads.fusion import BOTH_INPUTS, MODALITIES, TaskFitter
from trope.detection.heads.ridge import KernelSpace, RidgeSolver

EPSILON = 1e-12


class _TaskOutput(NamedTuple):
    logits: np.ndarray
    """(row, class)"""
    evidence: np.ndarray
    """(modality, row, class): what each input added to the logits."""


class KernelHead(Head):
    """Kernel ridge regression for each modality, fused by logistic regression."""

    uses_validation = False
    requires_image = False
    supports_fusion = False
    supports_explanations = True

    @classmethod
    def fit(
        cls,
        config: DetectorConfig,
        data: TrainingData,
        validation: TrainingData,
        encode_texts: EncodeTexts,
    ) -> tuple[Self, np.ndarray]:
        tensors: Tensors = {}
        solvers, points = {}, {}
        for modality, embeddings in data.embeddings.items():
            space = KernelSpace.fit(embeddings[embeddings.any(1)], config.seed)
            tensors |= add_key_prefix(modality, space.tensors)
            solvers[modality] = RidgeSolver(space)
            points[modality] = space.project(embeddings)
        metaphor_fitter = TaskFitter(solvers, points, data.metaphor, data.groups, class_count=2)
        metaphor_tensors, held_out_logits = metaphor_fitter.fit()
        tensors |= add_key_prefix("metaphor", metaphor_tensors)
        if data.has_sentiment:
            fitter = TaskFitter(solvers, points, data.sentiment, data.groups, class_count=3)
            tensors |= add_key_prefix("sentiment", fitter.fit()[0])
        return cls(config, tensors), compute_softmax(held_out_logits)[:, 1]

    def predict(self, embeddings: Embeddings, row_count: int) -> Predictions:
        kernels = self._compute_kernels(embeddings)
        metaphor = compute_softmax(self._run_task("metaphor", kernels, row_count).logits)[:, 1]
        if "sentiment.bias" not in self.tensors:
            return Predictions(metaphor, None)
        sentiment = compute_softmax(self._run_task("sentiment", kernels, row_count).logits)
        return Predictions(metaphor, sentiment)

    def project(self, embeddings: Embeddings, row_count: int) -> Embeddings:
        """Return unit vectors for every modality that this head knows; zeros where it is absent."""
        points = {}
        for modality, space in self._spaces.items():
            absent = np.zeros((row_count, len(space.tensors["mean"])), np.float32)
            points[modality] = space.project(embeddings.get(modality, absent))
        return points

    def compute_image_weights(self, embeddings: Embeddings, row_count: int) -> np.ndarray:
        """Return the image's fraction of each row's evidence on the metaphor task."""
        evidence = self._run_task("metaphor", self._compute_kernels(embeddings), row_count).evidence
        image, text = np.abs(evidence[..., 1] - evidence[..., 0])
        return image / (image + text).clip(EPSILON)

    def compute_image_gradient(self, embeddings: Embeddings) -> np.ndarray:
        """Return the gradient of one row's log-odds with respect to its image embedding."""
        has_text = "text" in embeddings and embeddings["text"].any()
        weights = self.tensors["metaphor.image"][int(has_text)]
        log_odds_weights = weights[:, 1] - weights[:, 0]
        return self._spaces["image"].compute_gradient(embeddings["image"][0], log_odds_weights)

    @cached_property
    def _spaces(self) -> dict[str, KernelSpace]:
        tensors = {modality: select_key_prefix(modality, self.tensors) for modality in MODALITIES}
        return {modality: KernelSpace(own) for modality, own in tensors.items() if own}

    def _compute_kernels(self, embeddings: Embeddings) -> dict[str, np.ndarray]:
        return {
            modality: space.compute_kernel(space.project(embeddings[modality]))
            for modality, space in self._spaces.items()
            if modality in embeddings
        }

    def _run_task(self, task: str, kernels: dict[str, np.ndarray], row_count: int) -> _TaskOutput:
        tensors = select_key_prefix(task, self.tensors)
        modalities = [name for name in MODALITIES if name in kernels and name in tensors]
        input_masks = np.zeros(row_count, int)
        for modality in modalities:
            input_masks |= kernels[modality].any(1) << MODALITIES.index(modality)
        has_both = (input_masks == BOTH_INPUTS)[:, None]
        evidence = np.zeros((len(MODALITIES), row_count, tensors["bias"].shape[1]))
        for modality in modalities:
            alone, paired = kernels[modality] @ tensors[modality]
            evidence[MODALITIES.index(modality)] = np.where(has_both, paired, alone)
        return _TaskOutput(tensors["bias"][input_masks] + evidence.sum(0), evidence)
