"""The rows of the reader's benchmarks, in a development split and a test split that share none."""

import csv
import json
import random
from collections import defaultdict
from pathlib import Path

from trope.reading.words import extract_content_words

DEVELOPMENT_ROW_COUNT = 100
GOME_DEVELOPMENT_PREFIX = 600
STEM_LENGTH = 5


def extract_stems(text):
    return {word[:STEM_LENGTH] for word in extract_content_words(text)}


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def select_split(labels_by_text, split):
    """Shuffle the texts. The first `DEVELOPMENT_ROW_COUNT` are "dev", and the rest are "test"."""
    items = random.Random(0).sample(list(labels_by_text.items()), len(labels_by_text))
    return dict(items[:DEVELOPMENT_ROW_COUNT] if split == "dev" else items[DEVELOPMENT_ROW_COUNT:])


def load_flute(data_directory, split):
    """Map each simile to its right and its wrong paraphrase."""
    paraphrases = defaultdict(dict)
    for row in read_json_lines(data_directory / "flute/simile.jsonl"):
        paraphrases[row["hypothesis"]][row["label"]] = row["premise"]
    pairs = {}
    for text, by_label in paraphrases.items():
        if len(by_label) == 2:
            pairs[text] = (by_label["Entailment"], by_label["Contradiction"])
    return select_split(pairs, split)


def load_figqa(data_directory, split):
    """Map each metaphor to its right and its wrong ending. Fig-QA's dev table is the test split."""
    path = data_directory / "figqa" / ("train.csv" if split == "dev" else "dev.csv")
    pairs = {}
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        endings = (row["ending1"], row["ending2"])
        pairs[row["startphrase"]] = endings if row["labels"] == "0" else endings[::-1]
    return select_split(pairs, split)


def load_gome(data_directory, split):
    """Map each sentence to the stems of its published vehicle that it contains."""
    rows = read_json_lines(data_directory / "gome/elaborations.jsonl")
    development_texts = {row["Metaphor"] for row in rows[:GOME_DEVELOPMENT_PREFIX]}
    stems_by_text = {}
    for row in rows:
        vehicle_stems = extract_stems(row["Vehicles preferably to be excluded"])
        stems_by_text[row["Metaphor"]] = vehicle_stems & extract_stems(row["Metaphor"])
    candidates = {}
    for text, stems in stems_by_text.items():
        if stems and text not in development_texts:
            candidates[text] = stems
    return select_split(candidates, split)


def load_cmdag(data_directory, split):
    """Map each text to the labelled vehicles that it contains."""
    vehicles_by_text = defaultdict(list)
    for row in json.loads((data_directory / "cmdag/val.json").read_text("utf-8")):
        vehicle = row["vehicle"].strip()
        if vehicle and vehicle in row["context"]:
            vehicles_by_text[row["context"]].append(vehicle)
    return select_split(vehicles_by_text, split)


def load_captions(data_directory, split):
    """Return ABC-6K's photo captions, which are literal and have no label."""
    captions = (data_directory / "abc6k/prompts.txt").read_text("utf-8").splitlines()
    return select_split(dict.fromkeys(captions), split)


def load_lines(_data_directory, split):
    """Return 20 headlines, 20 idioms and 20 lines of verse, all model-written."""
    path = Path(__file__).with_name(f"reader_lines_{split}.txt")
    return dict.fromkeys(path.read_text("utf-8").splitlines())
