"""A GPT-2 student of GOME's published readings: its accuracy and its speed.

    python -m benchmarks.student DATA build/student

It reads the 100 GOME metaphors of `benchmarks.reader`, which are excluded from its training.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import trope
from benchmarks import reader_datasets as datasets
from benchmarks.reader import TASKS, score_english_vehicles
from benchmarks.report import print_hardware, time_call
from trope.data.text import normalize_text


def train_student(data_directory, test_texts, student_directory):
    excluded_texts = set(map(normalize_text, test_texts))
    rows = datasets.read_json_lines(data_directory / "gome/elaborations.jsonl")
    train_rows = [row for row in rows if normalize_text(row["Metaphor"]) not in excluded_texts]
    print(time_call(partial(trope.distill, train_rows, student_directory, whole=True)))


def main(data_directory, student_directory):
    stems_by_text = datasets.load_gome(data_directory, "test")
    texts = list(stems_by_text)[: TASKS["gome"].row_count]
    print_hardware()
    if not student_directory.exists():
        train_student(data_directory, texts, student_directory)

    read_texts = partial(trope.explain, reader=student_directory)
    first_seconds, _ = time_call(partial(read_texts, ["Time is a thief."]))
    single_seconds, _ = time_call(partial(read_texts, texts[:1]))
    batch_seconds, readings = time_call(partial(read_texts, texts))
    outputs = [trope.as_dict(reading) for reading in readings]
    for output in outputs[:8]:
        print(json.dumps(output))
    print(score_english_vehicles(outputs, [stems_by_text[text] for text in texts]))
    print(
        f"load and first {first_seconds:.1f} s, one {single_seconds:.2f} s,"
        f" {len(texts)} in {batch_seconds:.0f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("student_directory", type=Path)
    main(**vars(parser.parse_args()))
