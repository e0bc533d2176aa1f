"""Fit the scorer's weights to the illustrators' rankings in HAIVMet, and cross-validate them.

    python -m benchmarks.judge DATA/haivmet

A scorer could agree with the illustrators by preferring DALL-E's style, which does not help to
rank one model's candidates. So the fit has a bias for each system, which no score includes.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import trope
from trope.illustration.scorer import FEATURE_WEIGHTS, MEANING_WEIGHTS, ImageScorer

FOLD_COUNT = 10
MIN_MEANING_WEIGHT = 3
FEATURE_SCALE = 50
"""Similarities differ by hundredths, so they are scaled up for the fit."""
L2_PENALTY = 0.01
BOOTSTRAP_SAMPLE_COUNT = 2000


def load_rankings(directory):
    return [json.loads(line) for line in (directory / "rankings.jsonl").read_text().splitlines()]


def iter_preferences(row):
    """Yield the preferred image's index, the other's, and whether one image model drew both."""
    is_dalle = [system.startswith("DALLE") for system in row["systems"]]  # the rest are SD
    for ranking in row["rankings"]:
        order = [int(number) - 1 for number in ranking.split(",")]
        for better, worse in combinations(order, 2):
            yield better, worse, is_dalle[better] == is_dalle[worse]


def load_preference_pairs(directory):
    """Return three arrays, with an element for each pair of images in each ranking.

    Returns:
        The metaphor's index; the preferred image's features minus the other's; and whether one
        image model generated both.
    """
    rows = load_rankings(directory)
    all_systems = sorted(set().union(*(row["systems"] for row in rows)))
    readings = trope.explain([row["metaphor"] for row in rows])
    scorer = ImageScorer()
    metaphor_indices, differences, is_same_model = [], [], []
    for metaphor_index, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        similarities = scorer.compute_features(
            reading, [directory / name for name in row["images"]]
        )
        system_indicators = np.array(row["systems"])[:, None] == np.array(all_systems)
        features = np.hstack([FEATURE_SCALE * similarities, system_indicators])
        for better, worse, has_same_model in iter_preferences(row):
            metaphor_indices.append(metaphor_index)
            differences.append(features[better] - features[worse])
            is_same_model.append(has_same_model)
    return np.array(metaphor_indices), np.array(differences), np.array(is_same_model)


def fit_weights(differences):
    """Fit a Bradley-Terry model, and return the weights without the systems' biases.

    The meaning weights have a lower bound, because these illustrators do not penalize a visible
    vehicle and the scorer must.
    """

    def compute_loss(weights):
        return np.logaddexp(0, -differences @ weights).mean() + L2_PENALTY * weights @ weights

    bounds = [(MIN_MEANING_WEIGHT / FEATURE_SCALE, None)] * len(MEANING_WEIGHTS)
    bounds += [(None, None)] * (differences.shape[1] - len(bounds))
    return minimize(compute_loss, np.zeros(len(bounds)), bounds=bounds).x[: len(FEATURE_WEIGHTS)]


def format_agreement(margins, metaphor_indices):
    """Format the proportion of positive margins, with a 95% bootstrap interval over metaphors."""
    metaphor_indices = np.unique(metaphor_indices, return_inverse=True)[1]  # without gaps
    correct_counts = np.bincount(metaphor_indices, (np.sign(margins) + 1) / 2)
    pair_counts = np.bincount(metaphor_indices)
    sample_shape = (BOOTSTRAP_SAMPLE_COUNT, len(pair_counts))
    samples = np.random.default_rng(0).integers(len(pair_counts), size=sample_shape)
    agreements = correct_counts[samples].sum(1) / pair_counts[samples].sum(1)
    low, high = np.percentile(agreements, [2.5, 97.5])
    return f"{correct_counts.sum() / pair_counts.sum():.1%} ({low:.1%} to {high:.1%})"


def main(directory):
    metaphor_indices, differences, is_same_model = load_preference_pairs(directory)
    feature_differences = differences[:, : len(FEATURE_WEIGHTS)]
    fitted_margins = np.zeros(len(differences))
    for fold in range(FOLD_COUNT):
        is_test = metaphor_indices % FOLD_COUNT == fold
        fitted_margins[is_test] = feature_differences[is_test] @ fit_weights(differences[~is_test])

    print("| Judge | All pairs | Pairs by one image model |\n|---|---|---|")
    scorers = {"similarity to the metaphor": feature_differences[:, 0], "trope": fitted_margins}
    for name, margins in scorers.items():
        overall = format_agreement(margins, metaphor_indices)
        same_model = format_agreement(margins[is_same_model], metaphor_indices[is_same_model])
        print(f"| {name} | {overall} | {same_model} |")
    weights = (FEATURE_SCALE * fit_weights(differences)).round(1).tolist()
    print("Weights:", dict(zip(FEATURE_WEIGHTS, weights, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    main(**vars(parser.parse_args()))
