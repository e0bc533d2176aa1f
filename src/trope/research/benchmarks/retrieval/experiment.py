"""Evaluation of one system's gallery, zero-shot and after fine-tuning."""

import random
from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from trope.config import TrainingConfig
from trope.data.gallery import POSITIVE_KIND, GalleryImage
from trope.models import tuning
from trope.models.device import DeviceConfig
from trope.models.siglip_similarity import SiglipSimilarity
from trope.models.similarity import SimilarityModel
from trope.research.benchmarks.retrieval.losses import iter_losses
from trope.research.benchmarks.retrieval.recall import RecallMetrics, compute_recall, list_queries
from trope.research.benchmarks.retrieval.results import RetrievalCell

QUERY_FIELDS = ("metaphor", "scene", "grounding")
Gallery = Sequence[GalleryImage]


def evaluate_zero_shot(
    model: SimilarityModel | SiglipSimilarity, gallery: Gallery
) -> list[RetrievalCell]:
    """Return a cell for each query field. The images are embedded once for all fields."""
    queries_by_field = {field: list_queries(gallery, field) for field in _list_fields(gallery)}
    all_queries = []
    for queries in queries_by_field.values():
        all_queries += queries
    scores = model.compute_similarities(all_queries, [item.image for item in gallery])

    cells = []
    start = 0
    for field, queries in queries_by_field.items():
        metrics = compute_recall(gallery, field, scores[start : start + len(queries)])
        cells.append(RetrievalCell(gallery[0].system, field, "zero-shot", metrics))
        start += len(queries)
    return cells


def evaluate_fine_tuned(
    model: SimilarityModel,
    gallery: Gallery,
    metaphors: Sequence[str],
    training_config: TrainingConfig,
    device_config: DeviceConfig,
) -> list[RetrievalCell]:
    """Fine-tune and test once for each query field, each time from the initial weights.

    Args:
        model: its weights are restored before returning.
        gallery: one system's images.
        metaphors: the metaphors of all systems, so that every system gets the same split.
        training_config: the hyperparameters, and the seed of the split.
        device_config: the training device and precision.
    """
    train, validation, test = _split_gallery(gallery, metaphors, training_config.seed)
    initial_weights = deepcopy(model.model.state_dict())
    cells = []
    for field in _list_fields(gallery):
        positives = [item for item in train if item.kind == POSITIVE_KIND]
        examples = [(getattr(item, field), item.image) for item in positives]
        try:
            tuning.fine_tune(
                model.model,
                examples,
                partial(iter_losses, model),
                training_config,
                device_config,
                partial(_compute_mean_rank, model, validation, field),
            )
            metrics = _evaluate_split(model, test, field)
        finally:
            model.model.load_state_dict(initial_weights)
        cells.append(RetrievalCell(gallery[0].system, field, "fine-tuned", metrics))
    return cells


def _split_gallery(
    gallery: Gallery, metaphors: Sequence[str], seed: int
) -> tuple[Gallery, Gallery, Gallery]:
    """Split by metaphor into 80% for training, 10% for validation and 10% for testing."""
    shuffled = random.Random(seed).sample(metaphors, len(metaphors))
    test_size = len(metaphors) // 10
    return (
        _select_metaphors(gallery, set(shuffled[2 * test_size :])),
        _select_metaphors(gallery, set(shuffled[test_size : 2 * test_size])),
        _select_metaphors(gallery, set(shuffled[:test_size])),
    )


def _select_metaphors(gallery: Gallery, metaphors: set[str]) -> Gallery:
    return [item for item in gallery if item.metaphor in metaphors]


def _evaluate_split(model: SimilarityModel, split: Gallery, field: str) -> RecallMetrics:
    scores = model.compute_similarities(list_queries(split, field), [item.image for item in split])
    return compute_recall(split, field, scores)


def _compute_mean_rank(model: SimilarityModel, split: Gallery, field: str) -> float:
    return _evaluate_split(model, split, field).rank


def _list_fields(gallery: Gallery) -> list[str]:
    """Return the query fields that every positive image has."""
    return [field for field in QUERY_FIELDS if all(list_queries(gallery, field))]
