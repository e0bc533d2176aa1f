"""How a job's time and peak memory grow with its size, and the overhead of Ray.

    python -m benchmarks.streaming DATA

Growth is measured with a tiny random detector, so that the model's time does not hide the job's.
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from transformers import CLIPTextModel

import trope
from benchmarks.report import print_hardware
from tests.support import tiny
from trope.data.examples import read_examples
from trope.data.sources import iter_ads

IMAGE_COUNTS = (1000, 10_000)
TEXT_COUNTS = (100_000, 1_000_000)
RAY_IMAGE_COUNT = 600


def measure_command(*arguments):
    """Run `trope` with `arguments`, and return its seconds and peak resident megabytes."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "trope", *map(str, arguments)]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    peak_kilobytes = 0
    while process.poll() is None:
        # Linux's high-water mark, since the peak that `wait` reports can be this parent's.
        match = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        if match:
            peak_kilobytes = int(match[1])
        time.sleep(0.1)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start_time, peak_kilobytes / 1000


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def save_distinct_crops(source_paths, count, directory):
    """Save `count` crops of the images, no two identical, and return their paths."""
    directory.mkdir()
    crop_paths = [directory / f"{index}.jpg" for index in range(count)]
    for index, crop_path in enumerate(crop_paths):
        repetition, source_index = divmod(index, len(source_paths))
        with Image.open(source_paths[source_index]) as image:
            image.crop((1 + repetition, 0, *image.size)).convert("RGB").save(crop_path)
    return crop_paths


def train_tiny_detector(memes, directory):
    image_encoder, text_encoder = directory / "vit", directory / "text"
    tiny.save_vit(image_encoder, width=24)
    tiny.create_text_encoder(CLIPTextModel).save_pretrained(text_encoder)
    tiny.create_tokenizer().save_pretrained(text_encoder)
    rows = [(meme.image.resolve(), meme.text, meme.metaphor) for meme in memes[::12]]
    table = write_csv(directory / "train.csv", ["image", "text", "metaphor"], rows)
    detector = directory / "detector"
    trope.train(table, detector, image_encoder=str(image_encoder), text_encoder=str(text_encoder))
    return detector


def measure_growth(data_directory, directory, input_kinds):
    memes = read_examples(data_directory / "metmeme/train.csv")[0]
    detector = train_tiny_detector(memes, directory)
    rows_by_name = {}
    if "pictures" in input_kinds:
        meme_paths = [meme.image for meme in memes]
        paths = save_distinct_crops(meme_paths, max(IMAGE_COUNTS), directory / "memes")
        for count in IMAGE_COUNTS:
            rows_by_name[f"{count:,} images"] = [(path, "a caption") for path in paths[:count]]
    if "texts" in input_kinds:
        for count in TEXT_COUNTS:
            rows_by_name[f"{count:,} texts"] = (("", f"a red apple {i}") for i in range(count))
    for name, rows in rows_by_name.items():
        table = write_csv(directory / f"{name}.csv", ["image", "text"], rows)
        output = directory / f"{name} out.csv"
        seconds, megabytes = measure_command("detect", table, "--detector", detector, "-o", output)
        print(f"{name}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)


def measure_ray_overhead(data_directory, directory):
    ad_paths = [entry.image for entry in iter_ads([data_directory / "ads"])]
    save_distinct_crops(ad_paths, RAY_IMAGE_COUNT, directory / "ads")
    for name, flags in (("one process", []), ("Ray, two workers", ["--ray"])):
        output = directory / f"{name}.csv"
        seconds, _ = measure_command("detect", directory / "ads", "-o", output, *flags)
        print(f"{RAY_IMAGE_COUNT} full-size ads, default detector, {name}: {seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["pictures", "texts", "ray"])
    arguments = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.only != "ray":
            input_kinds = [arguments.only] if arguments.only else ["pictures", "texts"]
            measure_growth(arguments.data, Path(directory), input_kinds)
        if arguments.only in (None, "ray"):
            measure_ray_overhead(arguments.data, Path(directory))


if __name__ == "__main__":
    main()
