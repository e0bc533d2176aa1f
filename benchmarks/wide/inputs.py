"""The rows from which each feature's input is sampled. Each loader takes DATA and a row count."""

import csv
import json
import random

from benchmarks.wide.table_baselines import QUESTIONS

ANNOTATORS = ("ann", "bo", "cy")
SYSTEMS = ("alpha", "beta", "gamma")
SEED = 0


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def sample_sentences(data_directory, count):
    rows = _sample_rows(_read_csv_rows(data_directory / "lcc/train.csv"), count)
    return [{"text": row["text"], "metaphor": int(row["label"] == "Metaphor")} for row in rows]


def sample_questions(data_directory, count):
    return _sample_rows(_read_csv_rows(data_directory / "figqa/train_xl.csv"), count)


def sample_advertisements(data_directory, count):
    """Return the texts and labels of MultiMM, without its images."""
    rows = []
    for culture in ("EN", "CN"):
        for row in _read_csv_rows(data_directory / f"multimm/{culture}.csv"):
            label = list(row.values())[2]  # the English table's label column has no title
            if row["Text"].strip(" .") and label in ("0", "1"):
                cells = {name.lower(): row[name] for name in ("Text", "Source", "Target")}
                rows.append(cells | {"metaphor": int(label), "culture": culture})
    return _sample_rows(rows, count)


def sample_illustrations(data_directory, count):
    directory = data_directory / "haivmet"
    rows = []
    for line in (directory / "rankings.jsonl").read_text("utf-8").splitlines():
        ranking = json.loads(line)
        if ranking["images"]:
            image = directory / ranking["images"][0]
            rows.append({"metaphor": ranking["metaphor"], "system": "one", "image": image})
    return _sample_rows(rows, count)


def simulate_ballots(data_directory, count):
    """Return a row for each annotator and each of `count` items, on which they tend to agree."""
    rng = random.Random(SEED)
    rows = []
    for item in range(count):
        choices = [rng.choice(SYSTEMS)] * 3 + list(SYSTEMS)
        for annotator in ANNOTATORS:
            votes = {question: rng.choice(choices) for question in QUESTIONS}
            rows.append({"item": item, "annotator": annotator, **votes})
    return rows


def _read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _sample_rows(rows, count):
    return random.Random(SEED + count).sample(rows, count)
