"""Measure a served vision judge against HAIVMet's illustrators, beside the local judge.

    python -m benchmarks.judge_vision DATA/haivmet --vision-model NAME --vision-url URL

Both judges get the readings in judge_readings.jsonl, so that the figures do not depend on a reader.
A language model wrote those from the sentences alone, for every second line of rankings.jsonl.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import trope
from benchmarks.judge import format_agreement, iter_preferences, load_rankings

READINGS_PATH = Path(__file__).with_name("judge_readings.jsonl")


def load_readings(rows):
    """Return pairs of a row and its reading."""
    pairs = []
    for line in READINGS_PATH.read_text().splitlines():
        fields = json.loads(line)
        row = rows[fields.pop("line") - 1]
        vehicles = tuple(fields.pop("vehicle"))
        reading = trope.Reading(text=row["metaphor"], vehicle=vehicles, excluded=vehicles, **fields)
        pairs.append((row, reading))
    return pairs


def compute_margins(row, vision_results, local_results):
    """Return both judges' margins on each preference, and whether one model drew its images."""
    margins = []
    for better, worse, is_same_model in iter_preferences(row):
        vision_margin = vision_results[better].score - vision_results[worse].score
        local_margin = local_results[better].score - local_results[worse].score
        margins.append((vision_margin, local_margin, is_same_model))
    return margins


def print_table(margins, metaphor_indices):
    vision, local, is_same_model = margins.T
    is_same_model = is_same_model.astype(bool)
    is_untied = vision != 0
    print(f"{len(margins)} preferences, of which the vision judge ties {1 - is_untied.mean():.0%}.")
    print("| Judge | All pairs | Pairs by one image model | Pairs that it does not tie |")
    print("|---|---|---|---|")
    judges = {
        "vision": vision,
        "local": local,
        "vision, with ties broken by local": np.where(is_untied, vision, local),
    }
    for name, values in judges.items():
        cells = []
        for selection in (slice(None), is_same_model, is_untied):
            cells.append(format_agreement(values[selection], metaphor_indices[selection]))
        print(f"| {name} | {' | '.join(cells)} |")


def main(directory, vision_model, vision_url, limit, timeout):
    judge = trope.Chat(vision_model, vision_url, timeout=timeout)
    margins, metaphor_indices = [], []
    for index, (row, reading) in enumerate(load_readings(load_rankings(directory))[:limit]):
        images = [directory / name for name in row["images"]]
        vision_results = trope.rank(reading, images, judge=judge)
        row_margins = compute_margins(row, vision_results, trope.rank(reading, images))
        margins += row_margins
        metaphor_indices += [index] * len(row_margins)
    print_table(np.array(margins), np.array(metaphor_indices))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--vision-model", required=True)
    parser.add_argument("--vision-url", required=True)
    parser.add_argument("--limit", type=int, help="the number of metaphors; by default all 30")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each response")
    main(**vars(parser.parse_args()))
