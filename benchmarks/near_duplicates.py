"""Whether the near-duplicate search of `corpus filter` finds every pair that difflib accepts.

    python -m benchmarks.near_duplicates DATA

Those pairs are found exhaustively, filtered by difflib's own `quick_ratio`, an upper bound.
`benchmarks.wide` has the speed.
"""

import argparse
import csv
import random
from collections import Counter
from pathlib import Path

import numpy as np

from trope.research.corpus.deduplication import compute_similarity, find_candidate_pairs

THRESHOLD = 0.9
TEXT_COUNT = 5_000


def iter_difflib_pairs(texts):
    """Yield every (earlier, later) index pair whose difflib ratio reaches the threshold."""
    # `quick_ratio` counts shared characters, which NumPy does for all pairs at once.
    alphabet = sorted(set("".join(texts)))
    character_counts = np.zeros((len(texts), len(alphabet)), np.int16)
    for index, counter in enumerate(map(Counter, texts)):
        character_counts[index] = [counter[character] for character in alphabet]
    lengths = character_counts.sum(1)
    for later in range(len(texts)):
        shared_counts = np.minimum(character_counts[:later], character_counts[later]).sum(1)
        quick_ratios = 2 * shared_counts / (lengths[:later] + lengths[later])
        for earlier in np.flatnonzero(quick_ratios >= THRESHOLD):
            if compute_similarity(texts[earlier], texts[later]) >= THRESHOLD:
                yield int(earlier), later


def report_recall(texts):
    candidate_pairs = set()
    for later, candidates in find_candidate_pairs(texts, THRESHOLD, np.ones(len(texts), bool)):
        candidate_pairs.update((earlier, later) for earlier in candidates)
    expected_pairs = set(iter_difflib_pairs(texts))
    recalled_count = len(expected_pairs & candidate_pairs)
    print(f"Found {recalled_count:,} of difflib's {len(expected_pairs):,} pairs")


def main(data_directory):
    with (data_directory / "figqa/train_xl.csv").open(encoding="utf-8") as file:
        sentences = sorted({row["startphrase"].lower() for row in csv.DictReader(file)})
    report_recall(random.Random(0).sample(sentences, TEXT_COUNT))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    main(**vars(parser.parse_args()))
