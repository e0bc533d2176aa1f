"""`detect` and `train` beside a plain script on the same models.

    python -m benchmarks.detection_speed DATA [--only PART]

Each time is the median of three runs, which alternate between the two sides.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import torch
import transformers
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

import trope
from benchmarks.report import print_hardware, time_call
from benchmarks.streaming import measure_command, write_csv
from benchmarks.wide import baseline
from trope.data.examples import read_examples
from trope.data.images import open_image
from trope.data.sources import iter_ads
from trope.data.text import normalize_text
from trope.detection.config import MBERT, VIT
from trope.detection.heads import semd
from trope.models.ocr import OcrEngine

RUN_COUNT = 3
GROWTH_FACTOR = 10
PLAIN_DETECTION = (
    "import pathlib, sys; from benchmarks.wide import baseline;"
    " baseline.run_detect(pathlib.Path(sys.argv[1]), None)"
)


def compare_times(title, functions):
    """Print the median seconds of each of `functions`, and its speed over the first one's."""
    durations = {name: [] for name in functions}
    for _ in range(RUN_COUNT):
        for name, function in functions.items():
            durations[name].append(time_call(function)[0])
    medians = {name: statistics.median(seconds) for name, seconds in durations.items()}
    plain_median = next(iter(medians.values()))
    print(title)
    for name, median in medians.items():
        runs = ", ".join(f"{seconds:.2f}" for seconds in durations[name])
        print(f"  {name}: {median:.2f} s ({runs}), {plain_median / median:.1f}x", flush=True)


def copy_random_ads(options, count, subdirectory=""):
    """Return a new directory that holds `count` of the full-size advertisements."""
    paths = [entry.image for entry in iter_ads([options.data / "ads" / subdirectory])]
    directory = Path(tempfile.mkdtemp(dir=options.work_directory))
    for path in random.Random(options.seed).sample(paths, count):
        shutil.copy(path, directory)
    return directory


def time_cold_detection(options):
    directory = copy_random_ads(options, 1)

    def run_python(*arguments):
        subprocess.run([sys.executable, *arguments, directory], check=True, capture_output=True)

    functions = {
        "plain": partial(run_python, "-c", PLAIN_DETECTION),
        "trope": partial(run_python, "-m", "trope", "detect"),
        "trope --no-ocr": partial(run_python, "-m", "trope", "detect", "--no-ocr"),
    }
    compare_times("One advertisement in a new process", functions)


def time_directory_detection(options):
    first_ad = copy_random_ads(options, 1, "zh")
    baseline.run_detect(first_ad, None)
    trope.detect(first_ad)
    # RapidOCR enlarges small images, so the plain loop is slowest on web banners.
    for subdirectory, description in (("zh", "Chinese posters"), ("en", "English web ads")):
        directory = copy_random_ads(options, options.ads, subdirectory)
        functions = {
            "plain": partial(baseline.run_detect, directory, None),
            "trope": partial(trope.detect, directory),
            "trope, ocr=False": partial(trope.detect, directory, ocr=False),
        }
        compare_times(f"{options.ads} {description}, with the models loaded", functions)


def measure_growth(options):
    for count in (options.ads, GROWTH_FACTOR * options.ads):
        directory = copy_random_ads(options, count)
        seconds, megabytes = measure_command("detect", directory, "-o", f"{directory}.csv")
        print(
            f"The command on {count} advertisements, one run: {seconds:.1f} s, {megabytes:.0f} MB"
        )


def compute_character_recall(expected_text, actual_text):
    expected = Counter(normalize_text(expected_text).replace(" ", ""))
    return (expected & Counter(normalize_text(actual_text))).total() / expected.total()


def measure_ocr_recall(options):
    """Print the mean fraction of each Chinese advertisement's published text that is read."""
    from rapidocr import RapidOCR

    plain_engine, engine = RapidOCR(params={"Global.log_level": "critical"}), OcrEngine()
    readers = {
        "RapidOCR": lambda path: " ".join(plain_engine(path).txts or ()),
        "trope": lambda path: engine.read_text(open_image(path)),
    }
    entries = [entry for entry in iter_ads([options.data / "ads/zh.csv"]) if entry.text]
    for name, read_text in readers.items():
        recalls = [compute_character_recall(e.text, read_text(e.image)) for e in entries]
        print(f"Character recall of {name}: {statistics.mean(recalls):.3f}", flush=True)


@torch.no_grad()
def encode_plainly(examples):
    processor = AutoImageProcessor.from_pretrained(VIT, local_files_only=True)
    tokenizer = AutoTokenizer.from_pretrained(MBERT, local_files_only=True)
    vit, bert = (AutoModel.from_pretrained(name, local_files_only=True) for name in (VIT, MBERT))
    batches = []
    for start in range(0, len(examples), baseline.BATCH_SIZE):
        batch = examples[start : start + baseline.BATCH_SIZE]
        images = [Image.open(example.image).convert("RGB") for example in batch]
        texts = [example.text for example in batch]
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=30, return_tensors="pt")
        image_embeddings = vit(**processor(images, return_tensors="pt")).last_hidden_state.amax(1)
        text_embeddings = bert(**tokens).last_hidden_state[:, 0]
        batches.append(torch.cat([image_embeddings, text_embeddings], 1))
    return torch.cat(batches)


def train_plainly(examples):
    """Load the frozen encoders, encode each row once, and train the head at one learning rate."""
    embeddings = encode_plainly(examples)
    labels = torch.tensor([example.metaphor for example in examples])
    network = semd.create_network(embeddings.shape[1], 2)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4)
    for _ in range(semd.EPOCH_COUNT):
        for rows in torch.randperm(len(labels)).split(semd.BATCH_SIZE):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(embeddings[rows]), labels[rows]).backward()
            optimizer.step()


def time_training(options):
    memes = [meme for meme in read_examples(options.data / "metmeme/train.csv")[0] if meme.text]
    examples = random.Random(options.seed).sample(memes, options.rows)
    rows = [(example.image.resolve(), example.text, example.metaphor) for example in examples]
    table = write_csv(options.work_directory / "train.csv", ["image", "text", "metaphor"], rows)
    create_directory = partial(tempfile.mkdtemp, dir=options.work_directory)

    def train_from_cache():
        trope.train(table, create_directory(), method="semd")

    def train_with_empty_cache():
        os.environ["TROPE_CACHE"] = create_directory()
        train_from_cache()

    functions = {
        "plain, encoding once": partial(train_plainly, examples),
        "trope": train_with_empty_cache,
        "trope, the same rows again": train_from_cache,
    }
    with torch.enable_grad():  # the plain detection turns gradients off
        compare_times(f"SEMD on {options.rows} memes, loading included", functions)


PARTS = {
    "cold": time_cold_detection,
    "directory": time_directory_detection,
    "growth": measure_growth,
    "ocr": measure_ocr_recall,
    "train": time_training,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--ads", type=int, default=10, help="advertisements in the directory")
    parser.add_argument("--rows", type=int, default=240, help="rows to train on")
    parser.add_argument("--seed", type=int, default=0, help="chooses the inputs")
    options = parser.parse_args()
    print_hardware()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work_directory:
        options.work_directory = Path(work_directory)
        for part in options.only or PARTS:
            PARTS[part](options)


if __name__ == "__main__":
    main()
