"""Run trope's sampler on the test bed, without binding and at several step sizes.

    python -m benchmarks.testbed.compare build/testbed

Every method uses the same prompts and the same noise, so the differences are paired.
"""

import argparse
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import torch
from diffusers import PNDMScheduler, UNet2DConditionModel
from transformers import CLIPTextModel

from benchmarks.report import print_accuracies
from benchmarks.testbed import shapes
from benchmarks.testbed.train import encode_captions
from trope.config import PRESETS
from trope.illustration.denoiser import Conditioning, Denoiser
from trope.illustration.loss import BindingTargets, create_loss_weights
from trope.illustration.sampler import create_scheduler, denoise

STEP_SIZES = (0, 1, 5, 20)
"""0 disables binding, and 20 is the paper's value."""
CAPTION_PAIRS = ((2, 1), (6, 5))
"""(shape, color) word indices in "a COLOR SHAPE and a COLOR SHAPE"."""


@cache
def load_models(directory):
    """Load the test bed once in each worker process."""
    torch.set_num_threads(1)
    return (
        UNet2DConditionModel.from_pretrained(directory / "unet").requires_grad_(False),
        CLIPTextModel.from_pretrained(directory / "text_encoder"),
        PNDMScheduler.from_pretrained(directory / "scheduler"),
    )


def evaluate_prompt(directory, preset_name, seed):
    """Return, for each step size, whether each shape has its color in the image."""
    unet, text_encoder, scheduler_template = load_models(directory)
    scene = random.Random(seed).choice(shapes.SCENES)
    caption = shapes.format_caption(scene)
    words = tuple(caption.split())
    token_indices = tuple((index + 1,) for index in range(len(words)))
    targets = BindingTargets(words, token_indices, CAPTION_PAIRS)
    embeddings = encode_captions(text_encoder, ["", caption])
    conditioning = Conditioning(
        prompt={"encoder_hidden_states": embeddings[1:]},
        guidance_batch={"encoder_hidden_states": embeddings},
    )
    weights = create_loss_weights(targets, embeddings.shape[1])
    denoiser = Denoiser(unet, conditioning)
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn((1, 3, shapes.IMAGE_SIZE, shapes.IMAGE_SIZE), generator=generator)

    outcomes = []
    for step_size in STEP_SIZES:
        preset = replace(PRESETS[preset_name], step_size=step_size)
        scheduler = create_scheduler(scheduler_template, preset)
        step_weights = weights if step_size else None
        image = denoise(denoiser, scheduler, noise, preset, step_weights, [generator])
        outcomes.append(shapes.matches_scene(image[0].numpy(), scene))
    return outcomes


def compare_step_sizes(directories, prompts):
    with ProcessPoolExecutor() as pool:
        for directory, preset_name in product(directories, ("paper", "balanced")):
            rows = pool.map(partial(evaluate_prompt, directory, preset_name), range(prompts))
            columns = zip(*rows, strict=True)
            names = [f"{directory.name}, {preset_name}, step {size}" for size in STEP_SIZES]
            print_accuracies(dict(zip(names, columns, strict=True)), reference=names[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--prompts", type=int, default=200)
    compare_step_sizes(**vars(parser.parse_args()))
