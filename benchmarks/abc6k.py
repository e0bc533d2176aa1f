"""Compare no binding, `paper` and `balanced` on a real checkpoint, over the captions of ABC-6K.

    python -m benchmarks.abc6k DATA/abc6k/prompts.txt [--model ID_OR_DIRECTORY]

An image is correct if SigLIP 2 scores it higher with its caption than with the caption whose two
colors are swapped. Chance is 50%. This is a model's label, and is less reliable than the test
bed's pixel check.
"""

import argparse
import random
import re
from pathlib import Path

import trope
from benchmarks.report import print_accuracies
from trope.errors import SafetyCheckerError
from trope.models.siglip_similarity import SiglipSimilarity

COLOR = re.compile(r"\b(red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y)\b")
METHODS = {
    "no binding": {"preset": "paper", "binding": False},
    "paper": {"preset": "paper"},
    "balanced": {"preset": "balanced"},
}


def swap_colors(caption):
    """Return `caption` with its two colors swapped, or None unless it has exactly two."""
    colors = COLOR.findall(caption)
    if len(colors) != 2 or colors[0] == colors[1]:
        return None
    return COLOR.sub(lambda _: colors.pop(), caption)


def compare_methods(path, prompts, model):
    captions = [line for line in path.read_text("utf-8").lower().splitlines() if swap_colors(line)]
    illustrator = trope.Illustrator.from_pretrained(model)
    similarity_model = SiglipSimilarity().load()
    outcomes = {method: [] for method in METHODS}
    for seed, caption in enumerate(random.Random(0).sample(captions, prompts)):
        reading = trope.Reading(text=caption, tenor="", vehicle=(), grounding="", scene=caption)
        for method, settings in METHODS.items():
            try:
                image = illustrator.generate(reading, seed=seed, **settings).picture
            except SafetyCheckerError:
                outcomes[method].append(False)
                continue
            scores = similarity_model.compute_similarities([caption, swap_colors(caption)], [image])
            outcomes[method].append(scores.argmax() == 0)
    print_accuracies(outcomes, reference="paper")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--prompts", type=int, default=200)
    compare_methods(**vars(parser.parse_args()))
