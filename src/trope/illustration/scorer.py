"""Scoring of how well an image conveys a reading."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trope.data.images import ImageInput
from trope.illustration.judging_verdict import Verdict, sort_illustrations
from trope.illustration.record import Illustration
from trope.illustration.scorer_reasons import describe_differences
from trope.models import registry
from trope.reading.record import Reading

# benchmarks/judge.py fits these weights. The quality prompts are model inputs: do not reword them.
MEANING_WEIGHTS = {"metaphor": 17.4, "grounding": 3.0, "scene": 3.0, "no vehicle": 3.0}
QUALITY_PROMPT_WEIGHTS = {
    "a high quality, expressive illustration": 4.2,
    "an ugly, distorted, low quality picture": -4.8,
    "a picture with garbled text and letters": -13.3,
    "a person with a strong emotion": 14.2,
    "an abstract pattern": -10.7,
    "a surreal conceptual artwork": 5.2,
    "a plain stock photo": -7.6,
}
FEATURE_WEIGHTS = MEANING_WEIGHTS | QUALITY_PROMPT_WEIGHTS


class ImageScorer:
    """The local judge: a linear model over SigLIP 2's image-text similarities. Thread safe.

    Args:
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: the precision of the image tower.
    """

    def __init__(self, device: str = "auto", precision: str = "auto") -> None:
        from trope.models.siglip_similarity import SiglipSimilarity

        self._model = SiglipSimilarity(device, precision)

    def load(self) -> None:
        """Load the model now instead of on first use."""
        self._model.load()

    @cached_property
    def _quality_embeddings(self) -> np.ndarray:
        return self._model.compute_text_embeddings(list(QUALITY_PROMPT_WEIGHTS))

    def compute_features(self, reading: Reading, images: Sequence[ImageInput]) -> np.ndarray:
        """Return an array with a row for each image and a column for each of `FEATURE_WEIGHTS`."""
        descriptions = [reading.text, reading.grounding, reading.scene]
        embeddings = self._model.compute_text_embeddings([*descriptions, *reading.excluded])
        embeddings = np.concatenate([self._quality_embeddings, embeddings])
        similarities = self._model.compare_embeddings(embeddings, images)
        boundaries = np.cumsum([len(QUALITY_PROMPT_WEIGHTS), len(descriptions)])
        quality, meaning, vehicles = np.hsplit(similarities.T, boundaries)
        vehicle_similarity = vehicles.max(1) if reading.excluded else np.zeros(len(images))
        return np.column_stack([meaning, -vehicle_similarity, quality])

    def judge_images(self, reading: Reading, images: Sequence[ImageInput]) -> list[Verdict]:
        """Return a verdict for each of `images`, whose reasons compare it with the others."""
        features = self.compute_features(reading, images)
        weights = np.array(list(FEATURE_WEIGHTS.values()))
        scores = (features * weights).sum(1).tolist()
        # The vehicle's feature is a negated similarity, and reasons describe similarities.
        signs = np.array([-1 if name == "no vehicle" else 1 for name in FEATURE_WEIGHTS])
        descriptions = _describe_features(reading)
        reasons = describe_differences(features * signs, weights * signs, descriptions)
        return list(map(Verdict, scores, reasons))

    def rank_illustrations(
        self, reading: Reading, illustrations: Sequence[Illustration]
    ) -> list[Illustration]:
        """Return `illustrations` of `reading` with their `score` and `reasons`, best first."""
        verdicts = self.judge_images(reading, [item.picture for item in illustrations])
        return sort_illustrations(illustrations, verdicts)


def _describe_features(reading: Reading) -> list[str]:
    """Return what each of `FEATURE_WEIGHTS` measures the similarity to, for the user."""
    vehicles = " or ".join(f'"{vehicle}"' for vehicle in reading.excluded)
    quality_prompts = [f'"{prompt}"' for prompt in QUALITY_PROMPT_WEIGHTS]
    meanings = ["the sentence", "the meaning", "the scene", f"the excluded {vehicles}"]
    return meanings + quality_prompts


def get_scorer(device: str = "auto", precision: str = "auto") -> ImageScorer:
    """Return the registry's `ImageScorer`."""
    key = (device, precision)
    return registry.get_or_create(ImageScorer, key, lambda: ImageScorer(device, precision))
