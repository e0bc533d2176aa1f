"""The default detector on texts alone, none of which it was trained on.

    python -m benchmarks.text_classifier DATA [--audit-table sentences.csv]

`text_test_lines.tsv` is model-written and model-labelled, without sight of the training lines. A
line that equals a training sentence is left out.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.report import format_proportion
from scripts.text_classifier import dataset
from trope import Detector
from trope.data.text import normalize_text
from trope.data.writers import save_table
from trope.detection.record import THRESHOLD
from trope.detection.text_classifier import find_overlaps

TEST_LINES = Path(__file__).with_name("text_test_lines.tsv")


def score_lcc(detector, data):
    sentences = [s for s in dataset.read_lcc(data / "lcc/dev.csv") if s.spans]
    classifier = detector.predictor.get_text_classifier()
    outcomes = defaultdict(list)
    for sentence, prediction in zip(
        sentences, classifier.predict([s.text for s in sentences]), strict=True
    ):
        in_span = find_overlaps([sentence.spans[0][:2]], np.array(prediction.word_spans))[0]
        span_probability = prediction.word_probabilities[in_span].sum() / max(1, in_span.sum())
        for name, probability in (
            ("span", span_probability),
            ("sentence alone", prediction.metaphor_probability),
        ):
            outcomes[f"LCC dev, from the {name}"].append(
                (probability >= THRESHOLD) == sentence.metaphor
            )
    return outcomes


def score_test_lines(detector, training_texts):
    outcomes = defaultdict(list)
    for row in dataset.read_rows(TEST_LINES, delimiter="\t", quoting=csv.QUOTE_NONE):
        line = dataset.parse_marked_line("test", row["text"])
        if line.text in training_texts:
            continue
        (verdict,) = detector.predict(
            texts=row["text"].replace("[", "").replace("]", ""), explain=True
        )
        for name in (row["kind"], f"{row['kind']}, {row['language']}"):
            outcomes[f"{name}: called a metaphor"].append(verdict.metaphor)
        if row["kind"] == "warning":
            outcomes["warning: called positive"].append(verdict.sentiment == "positive")
        if line.metaphor and verdict.metaphor:
            labeled = [line.text[start:end] for start, end, _ in line.spans]
            marked = [normalize_text(words) for words in verdict.metaphorical_words]
            overlaps = any(a in b or b in a for a in labeled for b in marked)
            outcomes["slogan, if found: a marked phrase overlaps the label"].append(overlaps)
    return outcomes


def run_benchmark(data, detector, audit_table):
    sentences = dataset.read_sentences(data)
    if audit_table:  # for `trope corpus audit`
        labeled = [sentence for sentence in sentences if sentence.metaphor is not None]
        rows = [{"text": s.text, "metaphor": s.metaphor, "dataset": s.dataset} for s in labeled]
        save_table(audit_table, rows)
    detector = Detector.from_pretrained(detector)
    outcomes = score_test_lines(detector, {sentence.text for sentence in sentences})
    for name, values in sorted((outcomes | score_lcc(detector, data)).items()):
        print(f"{name}: {format_proportion(values)} of {len(values)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector")
    parser.add_argument("--audit-table", type=Path)
    run_benchmark(**vars(parser.parse_args()))
