"""`trope.find_metaphors`: how it ranks metaphors among plain sentences, and its speed.

    python -m benchmarks.finding ranking DATA [--draws 200]
    python -m benchmarks.finding speed ARTICLE.txt [--words 100000] [--runs 3]

`ranking` hides 20 of GOME's metaphors among 140 plain sentences. `speed` times the command beside
`plain_find.py`, each in a new process.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from rapidfuzz import fuzz, process

import trope
from scripts.text_classifier import dataset
from trope.data.text import normalize_text
from trope.reading.tables import load_readings

METAPHOR_COUNT = 20
PLAIN_COUNT = 140
TARGET_HIT_COUNT = 17
MAX_POOL_SIZE = 500
MIN_PLAIN_WORDS = 6
NEAR_DUPLICATE_RATIO = 90
PLAIN_SCRIPT = Path(__file__).with_name("plain_find.py")


def read_plain_pools(data):
    """Return sentences that people labelled as literal, or wrote as captions, by source."""
    vua_texts = [row["sentence_txt"] for row in dataset.read_rows(data / "vua/train.csv")]
    lcc_rows = dataset.read_rows(data / "lcc/dev.csv")
    return {
        "VUA, no word marked": [dataset.attach_clitics(t) for t in vua_texts if "M_" not in t],
        "Captions (ABC-6K)": (data / "abc6k/prompts.txt").read_text("utf-8").splitlines(),
        "LCC, one span literal": [row["text"] for row in lcc_rows if row["label"] != "Metaphor"],
    }


def select_unseen(texts, training_texts):
    """Return a sample of `texts` that neither equal nor nearly equal a training sentence."""
    texts = sorted(set(texts))
    random.Random(0).shuffle(texts)
    unseen = []
    for text in texts:
        match = process.extractOne(
            normalize_text(text),
            training_texts,
            scorer=fuzz.ratio,
            score_cutoff=NEAR_DUPLICATE_RATIO,
        )
        if not match:
            unseen.append(text)
        if len(unseen) == MAX_POOL_SIZE:
            break
    return unseen


def score_texts(texts):
    """Return each text's highest probability, from one document with a list item for each."""
    document, owners = "", []
    for index, text in enumerate(texts):
        item = f"* {text}\n\n"
        document += item
        owners += [index] * len(item)
    scores = [0.0] * len(texts)
    for metaphor in trope.find_metaphors(document, min_probability=0):
        index = owners[metaphor.start]
        scores[index] = max(scores[index], metaphor.metaphor_probability)
    return scores


def count_hits(metaphor_scores, plain_scores, rng):
    """Return how many of the top 20 of one draw are metaphors."""
    items = [(score, True) for score in rng.sample(metaphor_scores, METAPHOR_COUNT)]
    items += [(score, False) for score in rng.sample(plain_scores, PLAIN_COUNT)]
    return sum(is_metaphor for _, is_metaphor in sorted(items)[-METAPHOR_COUNT:])


def measure_ranking(data, draws):
    training_texts = [sentence.text for sentence in dataset.read_sentences(data)]
    gome = sorted({reading.text for reading in load_readings(data / "gome/elaborations.jsonl")})
    metaphor_pools = {
        "unseen": score_texts(select_unseen(gome, training_texts)),
        "any": score_texts(random.Random(0).sample(gome, MAX_POOL_SIZE)),
    }
    print(f"| Plain sentences | GOME | Mean in the top 20 | Draws with {TARGET_HIT_COUNT} |")
    print("|---|---|---|---|")
    for plain_name, texts in read_plain_pools(data).items():
        long_texts = [text for text in texts if len(text.split()) >= MIN_PLAIN_WORDS]
        plain_scores = score_texts(select_unseen(long_texts, training_texts))
        for name, scores in metaphor_pools.items():
            rng = random.Random(0)
            hits = [count_hits(scores, plain_scores, rng) for _ in range(draws)]
            passed = mean(count >= TARGET_HIT_COUNT for count in hits)
            print(f"| {plain_name} | {name} {len(scores)} | {mean(hits):.1f} | {passed:.0%} |")


def time_command(arguments):
    """Return the seconds that a command takes, and the sentences that it prints."""
    start_time = time.perf_counter()
    output = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    duration = time.perf_counter() - start_time
    return duration, {json.loads(line)["text"] for line in output.splitlines()}


def measure_speed(article, words, runs):
    parts = re.findall(r"\S+\s*", article.read_text("utf-8"))[:words]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "article.txt")
        path.write_text("".join(parts), "utf-8")
        commands = {
            "trope find": [sys.executable, "-m", "trope", "find", path, "--json"],
            "plain script": [sys.executable, PLAIN_SCRIPT, path],
        }
        durations = {name: [] for name in commands}
        sentences = {}
        for _ in range(runs):
            for name, arguments in commands.items():
                duration, sentences[name] = time_command(arguments)
                durations[name].append(duration)
                print(f"{name}: {duration:.1f} s, {len(sentences[name])} sentences", flush=True)
    ratio = median(durations["plain script"]) / median(durations["trope find"])
    shared_count = len(set.intersection(*sentences.values()))
    print(
        f"{len(parts):,} words: {ratio:.2f}x by the medians. {shared_count} sentences are shared."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    ranking = subparsers.add_parser("ranking")
    ranking.add_argument("data", type=Path)
    ranking.add_argument("--draws", type=int, default=200)
    ranking.set_defaults(measure=measure_ranking)
    speed = subparsers.add_parser("speed")
    speed.add_argument("article", type=Path)
    speed.add_argument("--words", type=int, default=100_000)
    speed.add_argument("--runs", type=int, default=3)
    speed.set_defaults(measure=measure_speed)
    arguments = vars(parser.parse_args())
    arguments.pop("measure")(**arguments)
