"""Fitting the ranking of source and target names to labelled metaphors."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from trope.config import CULTURES
from trope.data.examples import Example
from trope.data.text import detect_language
from trope.detection.arrays import Tensors, add_key_prefix
from trope.detection.domains import (
    CANDIDATE_COUNT,
    FEATURE_NAMES,
    ROLES,
    DomainVocabulary,
    Queries,
    compute_features,
)
from trope.detection.features import Featurizer
from trope.detection.heads.ridge import normalize_rows, quantize_unit_vectors

FOLD_COUNT = 5
MIN_GROUP_COUNT = 15
MIN_LABEL_COUNT = 2
MAX_NAME_COUNT = 1000
L2_PENALTY = 1e-3
RIDGE_ALPHA = 3.0
SIGNIFICANCE_LEVEL = 0.05
EncodeNames = Callable[[Sequence[str]], np.ndarray]


def fit_domains(
    examples: Sequence[Example], queries: Queries, groups: np.ndarray, featurizer: Featurizer
) -> tuple[dict[str, DomainVocabulary], Tensors]:
    """Return a vocabulary and its tensors for each role and language that has enough labels."""
    encode_names = None
    if queries.joint_embeddings is not None:
        # The text tower runs only here: its embeddings of the names are stored.
        tower = {"text": replace(featurizer.specs["image"], pooling=("own",))}
        encode_names = Featurizer(tower, device=featurizer.device).encode_texts
    vocabularies: dict[str, DomainVocabulary] = {}
    tensors: Tensors = {}
    languages = np.array([e.culture or detect_language(e.text or "") for e in examples])
    for role in ROLES:
        cells = [example.cells.get(role, "") if example.metaphor else "" for example in examples]
        labels = np.array([cell.casefold() for cell in cells], object)
        for language in CULTURES:
            rows = (labels != "") & (languages == language)
            if len(set(groups[rows])) >= MIN_GROUP_COUNT:
                key = f"{role}.{language}"
                vocabularies[key], own = _fit_vocabulary(
                    queries.select(rows), labels[rows], groups[rows], encode_names
                )
                tensors |= add_key_prefix(key, own)
    return vocabularies, tensors


def _fit_vocabulary(
    queries: Queries, labels: np.ndarray, groups: np.ndarray, encode_names: EncodeNames | None
) -> tuple[DomainVocabulary, Tensors]:
    folds = np.unique(groups, return_inverse=True)[1] % FOLD_COUNT
    # For each fold: features from the other folds' labels, and each label's index, or -1.
    held_out = []
    for fold in range(FOLD_COUNT):
        rows = folds == fold
        names, tensors = _fit_names(queries.select(~rows), labels[~rows], encode_names)
        indices = np.array([names.index(label) if label in names else -1 for label in labels[rows]])
        held_out.append((compute_features(names, tensors, queries.select(rows)), indices))

    fold_ranks = []
    for fold, (features, indices) in enumerate(held_out):
        scores = features @ _fit_weights(held_out[:fold] + held_out[fold + 1 :])
        label_scores = scores[np.arange(len(indices)), indices]
        fold_ranks.append(
            np.where(indices < 0, np.inf, (scores >= label_scores[:, None]).sum(1) - 1)
        )
    ranks = np.concatenate(fold_ranks)
    label_indices = np.concatenate([indices for _, indices in held_out])
    baseline_ranks = np.where(label_indices < 0, np.inf, label_indices)

    names, tensors = (), {}
    if _is_better(ranks == 0, baseline_ranks == 0):
        names, tensors = _fit_names(queries, labels, encode_names)
        tensors["weights"] = _fit_weights(held_out)
    vocabulary = DomainVocabulary(
        names=names,
        rows=len(labels),
        named=len(labels),
        right=int((ranks == 0).sum()),
        baseline=int((baseline_ranks == 0).sum()),
        right_in_top_3=int((ranks < CANDIDATE_COUNT).sum()),
        baseline_in_top_3=int((baseline_ranks < CANDIDATE_COUNT).sum()),
    )
    return vocabulary, tensors


def _fit_names(
    queries: Queries, labels: np.ndarray, encode_names: EncodeNames | None
) -> tuple[tuple[str, ...], Tensors]:
    """Return the names, the most frequent first, and the tensors that their features need."""
    most_common = Counter(labels).most_common(MAX_NAME_COUNT)
    counts = dict([pair for pair in most_common if pair[1] >= MIN_LABEL_COUNT] or most_common[:1])
    means = np.array([queries.points[labels == name].mean(0) for name in counts])
    tensors = {"means": quantize_unit_vectors(means), "counts": np.array(list(counts.values()))}
    if encode_names and queries.joint_embeddings is not None:
        embeddings = normalize_rows(encode_names(list(counts)))
        tensors["name_embeddings"] = embeddings.astype(np.float16)
        tensors["mean_image"] = queries.joint_embeddings.mean(0)
        is_label = labels[:, None] == np.array(list(counts), object)
        tensors["regression"] = _regress_names(queries.points, is_label, embeddings)
    return tuple(counts), tensors


def _regress_names(points: np.ndarray, is_label: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Return each name's weights on a point, from a ridge regression to the label's embedding.

    Synonyms have similar embeddings, so each one's examples count for the others too.
    """
    centered = normalize_rows(embeddings - embeddings.mean(0))
    model = Ridge(RIDGE_ALPHA, fit_intercept=False).fit(points, is_label @ centered)
    return (centered @ model.coef_).astype(np.float16)


def _fit_weights(folds: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return the feature weights that maximise the softmax likelihood of the labels."""
    known = [(features[indices >= 0], indices[indices >= 0]) for features, indices in folds]

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = L2_PENALTY * weights @ weights, 2 * L2_PENALTY * weights
        for features, indices in known:
            rows = np.arange(len(indices))
            log_probabilities = log_softmax(features @ weights, 1)
            loss -= log_probabilities[rows, indices].sum()
            gradient += np.tensordot(np.exp(log_probabilities), features, 2)
            gradient -= features[rows, indices].sum(0)
        return loss, gradient

    return minimize(compute_loss, np.ones(len(FEATURE_NAMES)), jac=True).x.astype(np.float32)


def _is_better(is_correct: np.ndarray, is_baseline_correct: np.ndarray) -> bool:
    """A sign test on the rows where the two differ."""
    wins = int((is_correct & ~is_baseline_correct).sum())
    losses = int((is_baseline_correct & ~is_correct).sum())
    if not wins:
        return False
    return binomtest(wins, wins + losses, alternative="greater").pvalue < SIGNIFICANCE_LEVEL
