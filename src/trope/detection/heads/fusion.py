"""Fitting one task of the kernel method: a regression for each modality, and their fusion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trope.detection.arrays import Embeddings, Tensors
from trope.detection.heads.ridge import RidgeSolver

MODALITIES = ("image", "text")
BOTH_INPUTS = 0b11
"""An input mask has a bit for each of `MODALITIES` that a row has."""
UNSEEN_CLASS_LOGIT = -30.0
MIN_ROWS_PER_CLASS = 5
PRIOR_EXPONENT = 0.75
"""Sentiment is chosen by probability over the prior to this power, or rare classes never win."""


class _Calibration(NamedTuple):
    weights: np.ndarray
    """From regression scores to logits."""
    bias: np.ndarray


class _Regression(NamedTuple):
    center_weights: np.ndarray
    held_out_scores: np.ndarray
    """(row, class); zero for the rows that it was not fitted on."""


@dataclass(frozen=True)
class TaskFitter:
    """`labels` is negative for a row that has none."""

    solvers: dict[str, RidgeSolver]
    points: Embeddings
    labels: np.ndarray
    groups: np.ndarray
    class_count: int

    def fit(self) -> tuple[Tensors, np.ndarray]:
        """Return the task's tensors, and each row's logits from regressions without its group.

        A modality's tensor maps its centres to logits, alone and paired with the other modality.
        `bias` has a row for each input mask.
        """
        is_labeled = self.labels >= 0
        rows_by_modality = {
            modality: rows
            for modality, points in self.points.items()
            if (rows := points.any(1) & is_labeled).any()
        }
        is_paired = np.sum(list(rows_by_modality.values()), 0) == len(MODALITIES)
        regressions = {name: self._regress(name, rows) for name, rows in rows_by_modality.items()}
        fusion_weights, paired_bias = self._fit_fusion(regressions, rows_by_modality, is_paired)

        bias = np.tile(self._compute_log_prior(self.labels[is_labeled]), (BOTH_INPUTS + 1, 1))
        bias[BOTH_INPUTS] = paired_bias
        logits = np.tile(bias[0], (len(self.labels), 1))
        logits[is_paired] = paired_bias
        tensors = {"bias": bias}
        for modality, rows in rows_by_modality.items():
            paired = regressions[modality]
            alone, calibration = self._fit_alone(modality, paired, rows, is_paired)
            bias[1 << MODALITIES.index(modality)] = calibration.bias
            alone_weights = alone.center_weights @ calibration.weights
            paired_weights = paired.center_weights @ fusion_weights[modality]
            tensors[modality] = np.array([alone_weights, paired_weights], np.float32)
            is_alone = rows & ~is_paired
            logits[is_alone] = (
                alone.held_out_scores[is_alone] @ calibration.weights + calibration.bias
            )
            logits[is_paired] += paired.held_out_scores[is_paired] @ fusion_weights[modality]
        return tensors, logits

    def _fit_fusion(
        self,
        regressions: dict[str, _Regression],
        rows_by_modality: dict[str, np.ndarray],
        is_paired: np.ndarray,
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each modality's map from scores to logits, and the bias, for rows with both."""
        if self._has_every_class(is_paired):
            scores = np.hstack([regressions[modality].held_out_scores for modality in MODALITIES])
            weights, bias = self._calibrate(scores, is_paired)
            return dict(zip(MODALITIES, np.split(weights, len(MODALITIES)), strict=True)), bias
        # With nothing to learn a fusion from, the image's evidence is added to the text's logits.
        calibrations = {
            modality: self._calibrate(regressions[modality].held_out_scores, rows)
            for modality, rows in rows_by_modality.items()
        }
        bias = calibrations["text" if "text" in calibrations else "image"].bias
        return {modality: own.weights for modality, own in calibrations.items()}, bias

    def _fit_alone(
        self, modality: str, regression: _Regression, rows: np.ndarray, is_paired: np.ndarray
    ) -> tuple[_Regression, _Calibration]:
        """Return the regression and the calibration for rows that have only this modality."""
        is_alone = rows & ~is_paired
        if 0 < is_paired.sum() < is_alone.sum() and self._has_every_class(is_alone):
            # A text that stands alone is unlike one that depends on its image. But negative rows
            # are too rare to spare any, so sentiment is only calibrated again.
            rows = is_alone
            if self.class_count == 2:
                regression = self._regress(modality, rows)
        return regression, self._calibrate(regression.held_out_scores, rows)

    def _regress(self, modality: str, rows: np.ndarray) -> _Regression:
        targets = np.eye(self.class_count)[self.labels[rows]]
        scores = np.zeros((len(self.labels), self.class_count))
        weights, scores[rows] = self.solvers[modality].fit(
            self.points[modality][rows], targets, self.groups[rows]
        )
        return _Regression(weights, scores)

    def _calibrate(self, scores: np.ndarray, rows: np.ndarray) -> _Calibration:
        """Logistic regression from held-out scores to the logits of all the classes."""
        from sklearn.linear_model import LogisticRegression

        labels = self.labels[rows]
        log_prior = self._compute_log_prior(labels)
        weights, bias = np.zeros((scores.shape[1], self.class_count)), log_prior.copy()
        classes = np.unique(labels)
        if len(classes) > 1:
            model = LogisticRegression(C=10, max_iter=1000).fit(scores[rows], labels)
            # For two classes, scikit-learn has one logit, which is split between them.
            scale = np.array([-0.5, 0.5]) if len(classes) == 2 else 1
            weights[:, classes] = model.coef_.T * scale
            bias[classes] = model.intercept_ * scale
        if self.class_count > 2:
            bias[classes] -= PRIOR_EXPONENT * log_prior[classes]
        return _Calibration(weights, bias)

    def _has_every_class(self, rows: np.ndarray) -> bool:
        classes = np.unique(self.labels[self.labels >= 0])
        return all((self.labels[rows] == label).sum() >= MIN_ROWS_PER_CLASS for label in classes)

    def _compute_log_prior(self, labels: np.ndarray) -> np.ndarray:
        frequencies = np.bincount(labels, minlength=self.class_count) / len(labels)
        return np.log(frequencies.clip(np.exp(UNSEEN_CLASS_LOGIT)))
