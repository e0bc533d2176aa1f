"""Time each kind of step at full size on the CPU, and add the steps up to whole images.

    python -m benchmarks.drawing

The baseline is stock diffusers, with a plain script's binding step. Both sides have the same
schedule, steps and precision. benchmarks/drawing_gpu.py times whole images on a GPU.
"""

import argparse
import resource
import statistics
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from benchmarks import full_size, reference_binding
from benchmarks.report import print_hardware, time_call
from trope.config import PRESETS, count_leading_steps
from trope.illustration import denoiser, estimates
from trope.illustration.loss import BindingTargets, create_loss_weights
from trope.models import kernels
from trope.models.device import resolve_device

WORD_COUNT = 24
TARGETS = BindingTargets(
    words=("word",) * WORD_COUNT,
    token_indices=tuple((index + 1,) for index in range(WORD_COUNT)),
    pairs=((1, 0), (5, 4), (9, 11)),
)
DECODED_FRACTION = 1 / 4
"""The VAE is timed on this fraction of the pixels, since its time is proportional to them."""


def time_median(function, repeats):
    """Return the median seconds of `repeats` calls, and the last result."""
    durations, results = zip(*(time_call(function) for _ in range(repeats)), strict=True)
    return statistics.median(durations), results[-1]


@contextmanager
def use_kernels(device_config, is_trope):
    with (
        kernels.use_fast_linear(device_config, is_trope),
        kernels.use_fast_convolution(device_config, is_trope),
    ):
        yield


def measure_steps(unet, vae, device_config, is_trope, side):
    """Return the seconds of each kind of step, and the binding step's peak GB and gradient."""
    memory_format = torch.channels_last if is_trope else torch.contiguous_format
    for model in (unet, vae):
        model.to(memory_format=memory_format)
    torch.manual_seed(0)
    latent = torch.randn(1, 4, side // 8, side // 8)
    timestep = torch.tensor(801)
    embeddings = torch.randn(1, 77, 768).to(unet.dtype)

    def run_unet(batch_size):
        latents = latent.to(unet.dtype).repeat(batch_size, 1, 1, 1)
        unet(latents, timestep, embeddings.repeat(batch_size, 1, 1))

    module = denoiser if is_trope else reference_binding
    conditioning = {"encoder_hidden_states": embeddings}
    inputs = (unet, latent, timestep, conditioning, create_loss_weights(TARGETS, 77))
    small_latent = latent[:, :, ::2, ::2].to(vae.dtype).contiguous()
    seconds = {}
    with use_kernels(device_config, is_trope):
        Path("/proc/self/clear_refs").write_text("5")  # resets Linux's peak memory
        seconds["binding"], gradient = time_call(partial(module.compute_binding_gradient, *inputs))
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        seconds["guided"], _ = time_call(partial(run_unet, 2))
        seconds["unguided"], _ = time_call(partial(run_unet, 1))
        decode_seconds, _ = time_call(partial(vae.decode, small_latent))
    seconds["decode"] = decode_seconds / DECODED_FRACTION
    rounded_seconds = {kind: round(value, 2) for kind, value in seconds.items()}
    print(f"{'trope' if is_trope else 'plain'}: {rounded_seconds}, {gigabytes:.1f} GB", flush=True)
    return seconds, gradient


def compute_medians(runs):
    return {kind: statistics.median(run[kind] for run in runs) for kind in runs[0]}


def measure_klein_seconds(device_config, repeats, side):
    """Return the seconds of the `quality` preset's steps, from one block of its transformer."""
    block = full_size.create_klein_block().to(device_config.dtype)
    token_count = full_size.KLEIN_TOKEN_COUNT * side**2 // 512**2
    tokens = torch.randn(1, token_count, full_size.KLEIN_WIDTH, dtype=device_config.dtype)
    modulation = torch.zeros(1, 3 * full_size.KLEIN_WIDTH, dtype=device_config.dtype)
    with kernels.use_fast_linear(device_config):
        seconds, _ = time_median(partial(block, tokens, None, modulation), repeats)
    return seconds * full_size.KLEIN_BLOCK_COUNT * PRESETS["quality"].steps


def add_steps(step_seconds, preset, binding=True):
    guided_count = count_leading_steps(preset.guided_fraction, preset.steps)
    step_counts = {
        "guided": guided_count,
        "unguided": preset.steps - guided_count,
        "binding": count_leading_steps(preset.steered_fraction, preset.steps) if binding else 0,
        "decode": 1,
    }
    return sum(count * step_seconds[kind] for kind, count in step_counts.items())


@torch.no_grad()
def compare_presets(precision, repeats, side):
    print_hardware()
    device_config = resolve_device("cpu", precision)
    unet = full_size.create_unet().to(device_config.dtype)
    vae = full_size.create_vae().to(device_config.dtype)
    our_runs, plain_runs = [], []
    for _ in range(repeats):  # the sides alternate, since a shared machine's speed drifts
        seconds, gradient = measure_steps(unet, vae, device_config, True, side)
        our_runs.append(seconds)
        seconds, expected = measure_steps(unet, vae, device_config, False, side)
        plain_runs.append(seconds)
    ours, plain = compute_medians(our_runs), compute_medians(plain_runs)
    print(f"The gradients differ by {(gradient - expected).norm() / expected.norm():.0e}.")
    del unet, vae

    estimated_seconds = {fit.preset: fit.seconds or 0 for fit in estimates.assess_presets()}
    print("| Preset | trope | Plain, with binding | Stock, no binding | Estimate |")
    for name in ("paper", "balanced", "fast"):
        seconds = add_steps(ours, PRESETS[name])
        baselines = [add_steps(plain, PRESETS[name], binding) for binding in (True, False)]
        cells = [f"{baseline:.0f} s ({baseline / seconds:.2f}x)" for baseline in baselines]
        print(
            f"| {name} | {seconds:.0f} s | {' | '.join(cells)} | {estimated_seconds[name]:.0f} s |"
        )
    quality_seconds = measure_klein_seconds(device_config, repeats, side) + 4 * ours["decode"]
    print(f"| quality | {quality_seconds:.0f} s | | | {estimated_seconds['quality']:.0f} s |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--side", type=int, default=512, help="Less only to test this script.")
    compare_presets(**vars(parser.parse_args()))
