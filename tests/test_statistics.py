"""Our closed forms, against scikit-learn and against refitting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.kernel_ridge import KernelRidge

from tests.support.images import create_texture
from trope.data.examples import Example
from trope.detection.grouping import assign_grouped_folds
from trope.detection.heads import ridge
from trope.detection.metrics import compute_metrics
from trope.detection.uncertainty import MIN_MARGIN, choose_margin


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 3), st.integers(1, 60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_equal_scikit_learns(seed, class_count, rows):
    rng = np.random.default_rng(seed)
    labels, probabilities = (
        rng.integers(class_count, size=rows),
        rng.dirichlet(np.ones(class_count), rows),
    )
    metrics, pair = compute_metrics(labels, probabilities[None]), (labels, probabilities.argmax(1))
    assert metrics.accuracy == pytest.approx(reference.accuracy_score(*pair))
    assert metrics.macro_precision == pytest.approx(
        reference.precision_score(*pair, average="macro")
    )
    assert metrics.macro_f1 == pytest.approx(reference.f1_score(*pair, average="macro"))
    assert metrics.weighted_f1 == pytest.approx(reference.f1_score(*pair, average="weighted"))
    if class_count == 2 and len(set(labels)) == 2:
        assert metrics.roc_auc == pytest.approx(
            reference.roc_auc_score(labels, probabilities[:, 1])
        )


def test_calibration_error_and_the_width_of_an_interval():
    metrics = compute_metrics(np.array([1] * 300 + [0] * 100), np.tile([0.1, 0.9], (1, 400, 1)))
    assert metrics.calibration_error == pytest.approx(0.15)
    assert metrics.intervals["accuracy"] == pytest.approx((0.708, 0.792), abs=0.006)


def test_held_out_scores_equal_refitting_without_the_group(monkeypatch):
    monkeypatch.setattr(ridge, "RIDGE_ALPHAS", (0.5,))
    rng = np.random.default_rng(0)
    embeddings, targets = rng.normal(size=(40, 384)).astype("f"), rng.normal(size=(40, 2))
    groups, space = rng.integers(25, size=40), ridge.KernelSpace.fit(embeddings, 0)
    points, targets = space.project(embeddings), targets - targets.mean(0)
    held_out_scores = ridge.RidgeSolver(space).fit(points, targets, groups)[1]
    for group in set(groups):
        rows, model = groups == group, KernelRidge(0.5, kernel="rbf", gamma=ridge.RBF_GAMMA / 2)
        expected = model.fit(points[~rows], targets[~rows]).predict(points[rows])
        assert held_out_scores[rows] == pytest.approx(expected, abs=0.01)


def test_the_kernel_gradient_equals_a_finite_difference():
    rng = np.random.default_rng(0)
    space = ridge.KernelSpace.fit(rng.normal(3, 2, (30, 64)), 0)
    embedding, direction, weights = rng.normal(size=64), rng.normal(size=64), rng.normal(size=30)
    points = space.project(embedding + np.outer([-1e-4, 1e-4], direction))
    below, above = space.compute_kernel(points) @ weights
    slope = space.compute_gradient(embedding, weights) @ direction
    assert slope == pytest.approx((above - below) / 2e-4, rel=1e-4)


@pytest.mark.parametrize(("concentration", "uncertain_fraction"), [(0.5, 0.15), (1, 0.4), (9, 0.5)])
def test_verdicts_outside_the_band_reach_the_target_unless_half_are_uncertain(
    concentration, uncertain_fraction
):
    rng = np.random.default_rng(0)
    probabilities = rng.beta(concentration, concentration, 20_000)
    labels = rng.random(len(probabilities)) < probabilities
    margin = choose_margin(probabilities, labels)
    is_certain = np.abs(probabilities - 0.5) >= margin
    accuracy = ((probabilities >= 0.5) == labels)[is_certain].mean()
    if concentration == 9:  # no band reaches the target, so the minimum margin applies
        assert margin == MIN_MARGIN and accuracy < 0.75
    else:
        assert accuracy >= 0.85 and 1 - is_certain.mean() == pytest.approx(
            uncertain_fraction, abs=0.03
        )


@pytest.mark.parametrize("seed", range(5))
def test_no_text_or_copy_of_an_image_is_in_two_folds(seed):
    pairs = np.random.default_rng(seed).integers(80, size=(60, 2)).tolist()
    examples = []
    for index, (image_seed, text_number) in enumerate(pairs):
        resized_copy = create_texture((200 + index, 150 + index), image_seed)
        example = Example(
            image=resized_copy,
            image_digest=b"%d %d" % (seed, index),
            text=f"Ad {text_number}" + "!" * index,
            metaphor=index % 2,
            sentiment=0,
            split=None,
            culture=None,
            cells={},
        )
        examples.append(example)
    folds = assign_grouped_folds(examples, 5, seed=0)
    assert len(set(folds)) == 5
    for column in zip(*pairs, strict=True):
        assert len(set(zip(column, folds, strict=True))) == len(set(column))
