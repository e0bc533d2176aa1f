"""Helpers for tests of `trope.batch`."""

import csv

import trope

PREFILLED_READING = {"grounding": "quiet loss", "scene": "An hourglass in an empty room."}
"""With these, no language model is loaded."""


def collect_rows(command, inputs, output=None, **options):
    rows = []
    trope.batch(command, inputs, output, on_row=rows.append, **options)
    return rows


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
