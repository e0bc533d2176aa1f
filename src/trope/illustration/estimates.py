"""The time and memory that an image takes on this machine, estimated before it is generated."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import torch

from trope.config import PRESETS, Preset, count_leading_steps
from trope.illustration import families
from trope.illustration.families import Family
from trope.models import kernels
from trope.models.device import DeviceConfig, resolve_device, supports_bfloat16

if TYPE_CHECKING:
    from trope.illustration.checkpoint import Checkpoint
    from trope.illustration.planning import SamplingPlan

REFERENCE_PIXEL_COUNT = 512**2
# Floating-point operations for each parameter, in one pass at `REFERENCE_PIXEL_COUNT`.
UNET_FLOPS = 930
SDXL_UNET_FLOPS = 660
TRANSFORMER_FLOPS = 2200
VAE_FLOPS = 30_000
BINDING_PASS_COUNT = 1.6
"""The time of one binding step, in passes of the UNet. benchmarks/drawing.py measures it."""
EFFICIENCY = {"float32": 1.0, "bfloat16": 0.45, "float16": 0.45}
"""A model's rate, as a fraction of the probe's. Faster products leave more time in other layers."""
MIN_NOTICE_SECONDS = 30
MIN_PROBED_FLOPS = 1e11
"""Less work is quick on any CPU, so the rate is not measured."""
MIN_SPEEDUP = 1.5
DEFAULT_SIDE = 1024
PROBE_SHAPE = (1024, 1280)


@dataclass(frozen=True)
class ModelSize:
    """The size of a checkpoint.

    Attributes:
        denoiser_flops: the operations in one pass at `REFERENCE_PIXEL_COUNT`.
        vae_flops: the operations in one decoding at `REFERENCE_PIXEL_COUNT`.
    """

    denoiser_flops: float
    vae_flops: float


@dataclass(frozen=True)
class _PresetModel:
    """A preset's own checkpoint. The last three fields count values, of any precision."""

    family: Family
    side: int
    size: ModelSize
    parameter_count: float
    largest_component: float
    activation_count: float


_SD1_SIZE = ModelSize(860e6 * UNET_FLOPS, 84e6 * VAE_FLOPS)
_KLEIN_SIZE = ModelSize(3.88e9 * TRANSFORMER_FLOPS, 84e6 * VAE_FLOPS)
_SD1 = _PresetModel(families.SD1, 512, _SD1_SIZE, 1.37e9, 0.86e9, 0.5e9)
_PRESET_MODELS = {
    "paper": _SD1,
    "balanced": _SD1,
    "fast": _PresetModel(families.LCM, 512, _SD1_SIZE, 1.37e9, 0.86e9, 0.5e9),
    "quality": _PresetModel(families.KLEIN, 1024, _KLEIN_SIZE, 7.99e9, 4.03e9, 1.5e9),
}


@dataclass(frozen=True)
class PresetFit:
    """Whether a preset's own model runs on this machine.

    Attributes:
        preset: the preset's name.
        model: its checkpoint.
        precision: the precision that "auto" selects for it.
        required_bytes: the device memory that it needs, approximately, without offloading.
        available_bytes: the device's total memory.
        fits: whether it runs, with offloading if necessary.
        needs_offload: whether it runs only with `offload=True`.
        seconds: the estimated time of one image on the CPU, or None on a GPU.
    """

    preset: str
    model: str
    precision: str
    required_bytes: int
    available_bytes: int
    fits: bool
    needs_offload: bool
    seconds: float | None


def resolve_image_device(device: str, precision: str, family: Family) -> DeviceConfig:
    """Like `resolve_device`, but "auto" is never float16 for a family that overflows in it."""
    config = resolve_device(device, precision)
    if precision != "auto" or config.precision != "float16" or family.half_precision == "float16":
        return config
    return replace(config, precision="bfloat16" if supports_bfloat16(config.device) else "float32")


def assess_presets() -> list[PresetFit]:
    """Compare each preset's needs with the default device. No model is loaded."""
    return [
        _assess_preset(name, resolve_image_device("auto", "auto", model.family))
        for name, model in _PRESET_MODELS.items()
    ]


def warn_if_too_large(model: str, device_config: DeviceConfig, offload: bool) -> None:
    """Log a warning before a preset's model is loaded on a device that it does not fit."""
    presets = [name for name, preset in PRESETS.items() if preset.model == model]
    if not presets or Path(model).exists():
        return
    fit = _assess_preset(presets[0], device_config)
    if fit.fits and (offload or not fit.needs_offload):
        return
    fix = "Use `offload=True`." if fit.fits else "Choose another `preset` or `precision`."
    logging.getLogger("trope").warning(
        "%s needs about %.0f GB in %s, and the device has %.0f GB. %s",
        *(model, fit.required_bytes / 1e9, fit.precision, fit.available_bytes / 1e9, fix),
    )


def _assess_preset(name: str, config: DeviceConfig) -> PresetFit:
    model = _PRESET_MODELS[name]
    value_bytes = config.dtype.itemsize
    required_bytes = int((model.parameter_count + model.activation_count) * value_bytes)
    offloaded_bytes = (model.largest_component + model.activation_count) * value_bytes
    system_bytes = available_bytes = psutil.virtual_memory().total
    if config.device.type == "cuda":
        available_bytes = torch.cuda.get_device_properties(config.device).total_memory
    fits_offloaded = offloaded_bytes <= available_bytes and required_bytes <= system_bytes
    needs_offload = required_bytes > available_bytes and fits_offloaded
    seconds = None
    if config.device.type == "cpu":
        flops = count_flops(model.size, PRESETS[name], model.side**2)
        seconds = flops / measure_model_rate(config)
    return PresetFit(
        preset=name,
        model=PRESETS[name].model,
        precision=config.precision,
        required_bytes=required_bytes,
        available_bytes=available_bytes,
        fits=required_bytes <= available_bytes or needs_offload,
        needs_offload=needs_offload,
        seconds=seconds,
    )


def count_flops(size: ModelSize, schedule: Preset, pixel_count: int) -> float:
    """Return the approximate number of floating-point operations in one image."""
    pass_count = (
        schedule.steps
        + count_leading_steps(schedule.guided_fraction, schedule.steps)
        + count_leading_steps(schedule.steered_fraction, schedule.steps) * BINDING_PASS_COUNT
    )
    reference_flops = pass_count * size.denoiser_flops + size.vae_flops
    return reference_flops * pixel_count / REFERENCE_PIXEL_COUNT


def measure_model_rate(device_config: DeviceConfig) -> float:
    """Return a model's operations per second on the CPU, from the time of one linear layer."""
    row_count, width = PROBE_SHAPE
    inputs = torch.ones(row_count, width, dtype=device_config.dtype)
    weight = torch.ones(width, width, dtype=device_config.dtype)
    durations = []
    with kernels.use_fast_linear(device_config):
        for _ in range(3):
            start_time = time.perf_counter()
            torch.nn.functional.linear(inputs, weight)
            durations.append(time.perf_counter() - start_time)
    return EFFICIENCY[device_config.precision] * 2 * row_count * width**2 / min(durations)


def announce_duration(
    checkpoint: Checkpoint, plan: SamplingPlan, is_steered: bool, image_count: int
) -> None:
    """Log the time that `image_count` images will take on a CPU, once, if it is long."""
    if checkpoint.device_config.device.type != "cpu":
        return
    schedule = plan.get_schedule()
    if not is_steered:
        schedule = replace(schedule, steered_fraction=0)
    width, height = plan.size or (DEFAULT_SIDE, DEFAULT_SIDE)
    flops = count_flops(_measure_size(checkpoint), schedule, width * height) * image_count
    if flops < MIN_PROBED_FLOPS or flops in checkpoint.announced_flops:
        return
    checkpoint.announced_flops.add(flops)
    rate = measure_model_rate(checkpoint.device_config)
    if flops / rate < MIN_NOTICE_SECONDS:
        return
    fast_model = _PRESET_MODELS["fast"]
    fast_flops = count_flops(fast_model.size, PRESETS["fast"], fast_model.side**2) * image_count
    advice = "A smaller `size` is faster."
    if flops > MIN_SPEEDUP * fast_flops:
        fast_duration = format_duration(fast_flops / rate)
        advice = f'With its own model, `preset="fast"` takes about {fast_duration}.'
    subject = "An image takes" if image_count == 1 else f"{image_count} candidates take"
    logging.getLogger("trope").warning(
        "%s about %s on this CPU. %s", subject, format_duration(flops / rate), advice
    )


def _measure_size(checkpoint: Checkpoint) -> ModelSize:
    def count_parameters(component_name: str) -> int:
        component: Any = getattr(checkpoint.pipeline, component_name, None)
        return 0 if component is None else sum(map(torch.numel, component.parameters()))

    # A transformer has a token for every 16x16 pixels, or fewer if its VAE compresses more.
    token_ratio = min(1, 16 / checkpoint.description.latent_scale) ** 2
    unet_flops = count_parameters("unet") * (SDXL_UNET_FLOPS if checkpoint.is_sdxl else UNET_FLOPS)
    transformer_flops = count_parameters("transformer") * TRANSFORMER_FLOPS * token_ratio
    return ModelSize(unet_flops + transformer_flops, count_parameters("vae") * VAE_FLOPS)


def format_duration(seconds: float) -> str:
    """Format an estimate with no more precision than it has, as in "40 seconds" or "4 minutes"."""
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} minutes"
    return f"{round(seconds / 3600)} hours"
