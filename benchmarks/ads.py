"""The default detector on advertisements from outside MultiMM, and its heat maps' faithfulness.

    python -m benchmarks.ads DATA

The Chinese ones are all metaphors and the English ones nearly all literal. Those that are
near-duplicates of a MultiMM image are left out.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageStat
from scipy.special import logit

from benchmarks.report import format_proportion
from trope import Detector
from trope.data.examples import read_examples
from trope.data.images import open_image
from trope.data.perceptual_hash import MAX_DUPLICATE_DISTANCE, compute_perceptual_hash
from trope.detection.domains import ROLES
from trope.detection.grouping import hash_example_images

MASKED_CELL_COUNT = 10


def list_unseen_images(directory, training_hashes):
    paths = []
    for path in sorted(directory.iterdir()):
        distances = np.bitwise_count(training_hashes ^ compute_perceptual_hash(open_image(path)))
        if distances.sum(1).min() > MAX_DUPLICATE_DISTANCE:
            paths.append(path)
    return paths


def mask_cells(image, cells, grid_side):
    """Fill the grid's `cells` with the image's mean colour."""
    mask = np.zeros(grid_side**2, np.uint8)
    mask[cells] = 255
    mask_image = Image.fromarray(mask.reshape(grid_side, -1)).resize(image.size, Image.NEAREST)
    fill = Image.new("RGB", image.size, tuple(map(round, ImageStat.Stat(image).mean)))
    return Image.composite(fill, image, mask_image)


def measure_masking(detector, verdict, rng):
    """Return the fall in the verdict's log-odds with the hottest cells masked, and random ones."""
    heat = np.array(verdict.heat_map)
    hottest = np.argsort(heat, axis=None)[-MASKED_CELL_COUNT:]
    random = rng.choice(heat.size, MASKED_CELL_COUNT, replace=False)
    image = open_image(verdict.image)
    masked = [mask_cells(image, cells, len(heat)) for cells in (hottest, random)]
    probabilities = [v.metaphor_probability for v in detector.predict(masked, [verdict.text] * 2)]
    falls = logit(verdict.metaphor_probability) - logit(probabilities)
    return falls if verdict.metaphor else -falls


def run_benchmark(data, detector):
    detector = Detector.from_pretrained(detector)
    training_hashes = hash_example_images(read_examples(data / "multimm")[0])
    labels = {str(e.image): e.cells for e in read_examples(data / "ads/zh.csv")[0]}
    rng = np.random.default_rng(0)
    for language in ("en", "zh"):
        paths = list_unseen_images(data / "ads" / language, training_hashes)
        verdicts = detector.predict(paths, explain=True)
        print(f"ads/{language}, {len(paths)} images")
        print("  called metaphors:", format_proportion([v.metaphor for v in verdicts]))
        print("  uncertain:", format_proportion([v.uncertain for v in verdicts]))
        print(
            "  certain metaphors:",
            format_proportion([v.metaphor and not v.uncertain for v in verdicts]),
        )
        if metaphors := [v for v in verdicts if v.metaphor and v.image in labels]:
            for role in ROLES:
                hits = [
                    labels[v.image][role] in getattr(v, f"{role}_candidates") for v in metaphors
                ]
                print(f"  {role} in the top 3:", format_proportion(hits))
        hottest, random = np.array([measure_masking(detector, v, rng) for v in verdicts[::2]]).T
        print(f"  fall in log-odds: hottest {hottest.mean():.2f}, random {random.mean():.2f}")
        print(
            f"  the hottest move it more: {format_proportion(hottest > random)} of {len(hottest)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector")
    run_benchmark(**vars(parser.parse_args()))
