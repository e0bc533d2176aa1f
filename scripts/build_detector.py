"""Rebuild the detector that comes with trope, and its model card.

    python -m scripts.text_classifier.train DATA build/text_classifier.safetensors
    python -m scripts.build_detector DATA build/text_classifier.safetensors build/default

DATA holds `multimm/` and the text classifier's sets. The three files that this writes replace those
in src/trope/detection/default/.
"""

import argparse
import json
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pydantic
from safetensors import safe_open

from scripts.text_classifier.dataset import read_lines
from trope import files
from trope.data.examples import read_examples
from trope.data.markdown import format_table
from trope.detection import storage, training
from trope.detection.arrays import Predictions, add_key_prefix
from trope.detection.config import KERNEL
from trope.detection.features import Featurizer, fill_missing_text
from trope.detection.metrics import evaluate_predictions
from trope.detection.model_card import format_metrics_table, format_training_sections
from trope.detection.record import THRESHOLD
from trope.detection.text_classifier import TextClassifier
from trope.detection.uncertainty import choose_margin
from trope.models.spec import EncoderSpec
from trope.research.benchmarks.multimm.partitions import CULTURE_NAMES, assign_culture_folds

FOLD_COUNT = 5


def cross_validate(featurizer, examples):
    """Return held-out predictions with and without the text, and each row's uncertainty margin."""
    folds, row_count = assign_culture_folds(examples, FOLD_COUNT), len(examples)
    both, image_alone = (Predictions(np.zeros(row_count), np.zeros((row_count, 3))) for _ in "12")
    margins = np.zeros(row_count)
    for fold in range(FOLD_COUNT):
        rows = folds == fold
        head, margins[rows] = training.fit_head(KERNEL, featurizer, list(compress(examples, ~rows)))
        embeddings = featurizer.encode_examples(list(compress(examples, rows)))
        for held_out, inputs in ((both, embeddings), (image_alone, {"image": embeddings["image"]})):
            predictions = head.predict(inputs, rows.sum())
            held_out.metaphor[rows] = predictions.metaphor
            held_out.sentiment[rows] = predictions.sentiment
    return both, image_alone, margins


def format_scores(examples, both, image_alone):
    evaluations = {}
    for suffix, predictions in (("", both), (", image alone", image_alone)):
        by_culture = evaluate_predictions(examples, [predictions], "culture").by
        evaluations |= {CULTURE_NAMES[code] + suffix: own for code, own in by_culture.items()}
    return format_metrics_table(evaluations)


def format_certainty(examples, predictions, margins):
    labels = np.array([example.metaphor for example in examples])
    is_correct = (predictions.metaphor >= THRESHOLD) == labels
    distances = np.abs(predictions.metaphor - THRESHOLD)
    is_negative = np.array([example.sentiment == 0 for example in examples])
    is_called_negative = predictions.sentiment.argmax(1) == 0
    outcomes = {
        "Verdicts that are uncertain": distances < margins,
        "Accuracy of the uncertain verdicts": is_correct[distances < margins],
        "Accuracy of the other verdicts": is_correct[distances >= margins],
        "Accuracy on the more certain half": is_correct[distances > np.median(distances)],
        "Negative advertisements that are found": is_called_negative[is_negative],
        "Negative predictions that are correct": is_negative[is_called_negative],
    }
    rows = [(name, len(values), f"{100 * values.mean():.1f}") for name, values in outcomes.items()]
    return format_table(["", "rows", "percent"], rows)


def add_text_classifier(state, path):
    """Return the state with the classifier, whose band is chosen on the held-out lines."""
    with safe_open(path, "np") as file:
        spec = pydantic.TypeAdapter(EncoderSpec).validate_python(
            json.loads(file.metadata()["encoder"])
        )
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    lines = [line for line in read_lines() if line.is_validation]
    predictions = TextClassifier(spec, tensors).predict([line.text for line in lines])
    probabilities = np.array([prediction.metaphor_probability for prediction in predictions])
    margin = choose_margin(probabilities, np.array([line.metaphor for line in lines]))
    metadata = replace(state.metadata, text_classifier=spec, text_uncertainty_margin=margin)
    return storage.DetectorState(
        metadata, state.tensors | add_key_prefix("text_classifier", tensors)
    )


def build_detector(data, text_classifier, output):
    files.require_output_available(output)
    examples = fill_missing_text(read_examples(data / "multimm")[0])
    featurizer = Featurizer(KERNEL.encoders, precision="float32")
    both, image_alone, margins = cross_validate(featurizer, examples)
    head, margin = training.fit_head(KERNEL, featurizer, examples)
    state = training.create_state(head, margin, featurizer, examples)
    state = add_text_classifier(state, text_classifier)
    template = Path(__file__).with_name("default_card.md").read_text("utf-8")
    model_card = template.format(
        scores=format_scores(examples, both, image_alone),
        certainty=format_certainty(examples, both, margins),
        training=format_training_sections(state.metadata, examples),
    )
    storage.save_state(replace(state, model_card=model_card), output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("text_classifier", type=Path)
    parser.add_argument("output", type=Path)
    build_detector(**vars(parser.parse_args()))
