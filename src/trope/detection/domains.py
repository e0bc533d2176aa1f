"""Ranking candidate names for a metaphor's source and target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trope.config import CULTURES
from trope.data.text import detect_language, normalize_text
from trope.detection.arrays import Embeddings, Tensors, select_key_prefix
from trope.detection.config import DetectorConfig
from trope.detection.heads.ridge import QUANTIZATION_SCALE, normalize_rows

ROLES = ("source", "target")
CANDIDATE_COUNT = 3
FEATURE_NAMES = ("prior", "prototype", "mention", "text_tower", "text_tower_mean", "regression")
"""A name's log frequency; the similarity to the mean of the ads that have it; whether the text has
it; the text tower's similarity to the image, and to the mean image; and a regression's estimate."""
TEXT_TOWER_SCALE = 30
"""An image-text model's cosines span a few hundredths."""


@dataclass(frozen=True)
class DomainVocabulary:
    """The names for one role in one language, and their counts in cross-validation.

    Attributes:
        names: the most frequent first. Empty if the ranking was no better than the baseline.
        rows: how many labelled metaphors were ranked.
        named: how many of them got a candidate.
        right: how many had their label as the first candidate.
        baseline: how many had the most frequent label.
        right_in_top_3: like `right`, for the three candidates.
        baseline_in_top_3: like `baseline`, for the three most frequent labels.
    """

    names: tuple[str, ...]
    rows: int
    named: int
    right: int
    baseline: int
    right_in_top_3: int = 0
    baseline_in_top_3: int = 0


@dataclass(frozen=True)
class Queries:
    """Advertisements, as the ranking sees them."""

    points: np.ndarray
    """The head's unit vectors for the image and the text, concatenated."""
    joint_embeddings: np.ndarray | None
    """Each image in the space that its encoder shares with a text tower, if it has one."""
    texts: np.ndarray

    def select(self, rows: np.ndarray) -> Self:
        joint = None if self.joint_embeddings is None else self.joint_embeddings[rows]
        return type(self)(self.points[rows], joint, self.texts[rows])


def create_queries(
    config: DetectorConfig, embeddings: Embeddings, points: Embeddings, texts: Sequence[str]
) -> Queries:
    """Collect the inputs of the ranking from the encoders' `embeddings` and the head's `points`."""
    joint = None
    if "image" in embeddings and "own" in (pooling := config.encoders["image"].pooling):
        joint = normalize_rows(np.hsplit(embeddings["image"], len(pooling))[pooling.index("own")])
    concatenated = np.hstack([points[modality] for modality in sorted(points)])
    return Queries(concatenated, joint, np.array(texts, object))


def compute_features(names: Sequence[str], tensors: Tensors, queries: Queries) -> np.ndarray:
    """Return (query, name, feature), with the features in the order of `FEATURE_NAMES`."""
    features = np.zeros((len(queries.texts), len(names), len(FEATURE_NAMES)), np.float32)
    features[..., 0] = np.log(tensors["counts"])
    features[..., 1] = queries.points @ tensors["means"].T / QUANTIZATION_SCALE
    features[..., 2] = find_mentions(names, queries.texts.tolist())
    if queries.joint_embeddings is not None and "name_embeddings" in tensors:
        name_embeddings = TEXT_TOWER_SCALE * tensors["name_embeddings"].astype(np.float32)
        features[..., 3] = queries.joint_embeddings @ name_embeddings.T
        features[..., 4] = name_embeddings @ tensors["mean_image"]
        features[..., 5] = queries.points @ tensors["regression"].T.astype(np.float32)
    return features


def find_mentions(names: Sequence[str], texts: Sequence[str]) -> np.ndarray:
    """Return (text, name): whether the text has the name, as whole words unless it is Chinese."""
    needles = [
        normalize_text(name) if detect_language(name) == "zh" else f" {normalize_text(name)} "
        for name in names
    ]
    haystacks = [f" {normalize_text(text)} " for text in texts]
    return np.array([[needle in haystack for needle in needles] for haystack in haystacks])


class DomainRanker:
    """Scores each name by a weighted sum of `FEATURE_NAMES`."""

    def __init__(self, vocabularies: dict[str, DomainVocabulary], tensors: Tensors) -> None:
        self._names = {key: own.names for key, own in vocabularies.items() if own.names}
        self._tensors = tensors

    def rank_domains(self, query: Queries) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return one advertisement's source and target candidates, whose firsts differ."""
        language = self._choose_language(query)
        scores = [self._score_names(f"{role}.{language}", query) for role in ROLES]
        sources, targets = (sorted(own, key=own.__getitem__, reverse=True) for own in scores)
        if sources and sources[:1] == targets[:1] and min(len(sources), len(targets)) > 1:
            # Nothing is a metaphor for itself: the role that is less sure takes its second name.
            leads = [
                own[ranking[0]] - own[ranking[1]]
                for own, ranking in zip(scores, (sources, targets), strict=True)
            ]
            ranking = sources if leads[0] < leads[1] else targets
            ranking[0], ranking[1] = ranking[1], ranking[0]
        return tuple(sources[:CANDIDATE_COUNT]), tuple(targets[:CANDIDATE_COUNT])

    def _choose_language(self, query: Queries) -> str:
        """The text's language, unless this detector has names only in the other."""
        known = [name for name in CULTURES if any(key.endswith(name) for key in self._names)]
        language = detect_language(query.texts[0])
        return language if language in known or not known else known[0]

    def _score_names(self, key: str, query: Queries) -> dict[str, float]:
        if key not in self._names:
            return {}
        tensors = select_key_prefix(key, self._tensors)
        scores = compute_features(self._names[key], tensors, query)[0] @ tensors["weights"]
        return dict(zip(self._names[key], scores.tolist(), strict=True))
