"""The reader's accuracy: its groundings, its vehicles and the variety of its scenes.

    python -m benchmarks.reader DATA OUTPUT_DIRECTORY [--tasks flute gome] [--split dev]

Each output is appended to OUTPUT_DIRECTORY/TASK.jsonl, so an interrupted run resumes. Generation
stops after the last field that a task scores, which does not change the fields before it.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import trope
from benchmarks import reader_datasets as datasets
from benchmarks.report import format_proportion
from trope.data.text import normalize_text
from trope.reading.generation import create_generation_request
from trope.reading.options import ReadingOptions
from trope.reading.prompt import create_prompt
from trope.reading.reader import BATCH_SIZE
from trope.reading.request import create_request
from trope.reading.words import extract_content_words, mentions_phrase

ENTAILMENT_MODEL = "facebook/bart-large-mnli"
PHRASE_LENGTH = 3


def generate_outputs(reader, texts, last_field):
    """Return each text's fields up to `last_field`, or its whole reading if that is None."""
    if last_field is None:
        return [trope.as_dict(reading) for reading in reader.read(texts)]
    requests = []
    for text in texts:
        request = create_generation_request(create_request(text, None, ReadingOptions()))
        field_count = [field.name for field in request.fields].index(last_field) + 1
        # A prefilled scene costs nothing, and `last_field` then ends in a comma as it usually does.
        fields = [*request.fields[:field_count], request.fields[-1]]
        requests.append(replace(request, fields=fields, prefilled_fields={"scene": ""}))
    outputs = reader.get_chat_model().generate(create_prompt(), requests)
    return [output if isinstance(output, dict) else {"error": str(output)} for output in outputs]


def get_or_generate_outputs(reader, texts, last_field, path):
    """Return an output for each text, and append to `path` those that it does not hold yet."""
    path.touch()
    outputs = {output["text"]: output for output in datasets.read_json_lines(path)}
    missing_texts = [text for text in texts if text not in outputs]
    for start in range(0, len(missing_texts), BATCH_SIZE):
        batch = missing_texts[start : start + BATCH_SIZE]
        with path.open("a", encoding="utf-8") as file:
            for text, output in zip(
                batch, generate_outputs(reader, batch, last_field), strict=True
            ):
                outputs[text] = output | {"text": text}
                print(json.dumps(outputs[text], ensure_ascii=False), file=file)
    return [outputs[text] for text in texts]


@cache
def load_entailment_model():
    model = AutoModelForSequenceClassification.from_pretrained(ENTAILMENT_MODEL)
    return model, AutoTokenizer.from_pretrained(ENTAILMENT_MODEL)


@torch.inference_mode()
def entails_first_paraphrase(grounding, paraphrases):
    """Return whether `grounding` entails the first of two paraphrases more probably."""
    model, tokenizer = load_entailment_model()
    inputs = tokenizer([grounding] * 2, list(paraphrases), padding=True, return_tensors="pt")
    probabilities = model(**inputs).logits.softmax(-1)
    first, second = probabilities[:, model.config.label2id["entailment"]]
    return bool(first > second)


def score_groundings(outputs, labels):
    outcomes = []
    for output, paraphrases in zip(outputs, labels, strict=True):
        grounding = output.get("grounding")
        outcomes.append(bool(grounding) and entails_first_paraphrase(grounding, paraphrases))
    return f"the grounding picks the right paraphrase: {format_proportion(outcomes)}"


def score_english_vehicles(outputs, labels):
    """Count a vehicle that has a content word with the same first five letters as the label's."""
    outcomes = []
    word_counts = []
    for output, expected_stems in zip(outputs, labels, strict=True):
        vehicles = " ".join(output.get("vehicle", []))
        outcomes.append(bool(expected_stems & datasets.extract_stems(vehicles)))
        word_counts.append(len(vehicles.split()))
    return f"the vehicle agrees: {format_proportion(outcomes)}; {mean(word_counts):.1f} words"


def score_chinese_vehicles(outputs, labels):
    """Count a vehicle that contains a labelled one, or is contained in it."""
    outcomes = []
    character_counts = []
    for output, expected_vehicles in zip(outputs, labels, strict=True):
        vehicles = output.get("vehicle", [])
        pairs = product(vehicles, expected_vehicles)
        outcomes.append(any(first in second or second in first for first, second in pairs))
        character_counts.append(len("".join(vehicles)))
    length = f"{mean(character_counts):.1f} characters"
    return f"the vehicle agrees: {format_proportion(outcomes)}; {length}"


def score_literal_captions(outputs, _labels):
    outcomes = [output.get("kind") == "literal" for output in outputs]
    return f"called literal: {format_proportion(outcomes)}"


def score_scenes(outputs, _labels):
    """Report the commonest phrases, and how often a tenor that is no pronoun is in its scene."""
    readings = [output for output in outputs if "scene" in output]
    scene_counts = Counter()
    shows_tenor = []
    prefixed_count = 0
    for reading in readings:
        words = normalize_text(reading["scene"]).split()
        starts = range(len(words) - PHRASE_LENGTH + 1)
        scene_counts.update({" ".join(words[start : start + PHRASE_LENGTH]) for start in starts})
        if extract_content_words(reading["tenor"]):
            shows_tenor.append(mentions_phrase(reading["scene"], reading["tenor"]))
        prefixed_count += mentions_phrase(reading["scene"].rpartition(":")[0], reading["tenor"])
    return (
        f"{len(readings)} scenes; commonest phrases: {scene_counts.most_common(3)};"
        f" the tenor is in the scene: {format_proportion(shows_tenor)},"
        f" as a prefix in {prefixed_count}"
    )


class Task(NamedTuple):
    load_rows: Callable
    row_count: int
    last_field: str | None
    score_outputs: Callable


TASKS = {
    "scenes": Task(datasets.load_lines, 60, None, score_scenes),
    "gome": Task(datasets.load_gome, 100, "vehicle", score_english_vehicles),
    "cmdag": Task(datasets.load_cmdag, 100, "vehicle", score_chinese_vehicles),
    "captions": Task(datasets.load_captions, 32, "kind", score_literal_captions),
    "flute": Task(datasets.load_flute, 100, "grounding", score_groundings),
    "figqa": Task(datasets.load_figqa, 200, "grounding", score_groundings),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--rows", type=int, help="the number of rows, instead of each task's own")
    parser.add_argument("--skip", type=int, default=0, help="the number of first rows to leave out")
    parser.add_argument("--reader", help="a local chat model, instead of the default")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    reader = trope.Reader.from_pretrained(arguments.reader, precision=arguments.precision)
    for name in arguments.tasks:
        task = TASKS[name]
        labels_by_text = task.load_rows(arguments.data_directory, arguments.split)
        texts = list(labels_by_text)[arguments.skip :][: arguments.rows or task.row_count]
        path = arguments.output_directory / f"{name}.jsonl"
        outputs = get_or_generate_outputs(reader, texts, task.last_field, path)
        labels = [labels_by_text[text] for text in texts]
        print(f"{name}, {len(texts)} rows: {task.score_outputs(outputs, labels)}", flush=True)


if __name__ == "__main__":
    main()
