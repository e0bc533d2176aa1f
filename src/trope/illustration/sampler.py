"""The denoising loop, with GOME's latent update before each steered step."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import diffusers
import torch
from torch import Tensor

from trope import progress
from trope.config import Preset, count_leading_steps
from trope.errors import TropeError
from trope.illustration.denoiser import Denoiser
from trope.illustration.loss import LossWeights

PREVIEW_COUNT = 5
SCHEDULER_OVERRIDES: dict[str, dict[str, Any]] = {
    "DPMSolverMultistepScheduler": {"algorithm_type": "dpmsolver++"},
    "EulerDiscreteScheduler": {"timestep_spacing": "trailing", "use_karras_sigmas": False},
    "LCMScheduler": {},
}
"""The schedulers that may replace a checkpoint's, and their changes to its configuration."""


def create_scheduler(template: Any, schedule: Preset) -> Any:
    """Create a scheduler from `template`'s configuration. It is stateful, so each run needs one.

    Raises:
        TropeError: the scheduler does not support `schedule.steps`.
    """
    # Only a schedule of betas has the same meaning to another class of scheduler.
    if schedule.scheduler and "beta_schedule" in template.config:
        scheduler_class = getattr(diffusers, schedule.scheduler)
        overrides = SCHEDULER_OVERRIDES[schedule.scheduler]
        scheduler = scheduler_class.from_config(template.config, **overrides)
    else:
        scheduler = type(template).from_config(template.config)
    try:
        # On the CPU, where looking a timestep up does not wait for the device.
        scheduler.set_timesteps(schedule.steps)
    except ValueError as error:
        raise TropeError(
            f"{type(scheduler).__name__} does not support {schedule.steps} steps."
            " Give another number of `steps`."
        ) from error
    return scheduler


@torch.no_grad()
def denoise(
    denoiser: Denoiser,
    scheduler: Any,
    noise: Tensor,
    schedule: Preset,
    loss_weights: LossWeights | None,
    generators: Sequence[torch.Generator],
    on_preview: Callable[[Tensor], None] | None = None,
) -> Tensor:
    """Turn unit Gaussian noise into clean latents.

    Args:
        denoiser: the UNet and the prompts.
        scheduler: a new scheduler, from `create_scheduler`.
        noise: a float32 tensor of shape (image, channel, height, width).
        schedule: the guidance and binding settings.
        loss_weights: the pairs to bind. None disables binding.
        generators: for each image, the source of a stochastic scheduler's noise.
        on_preview: called up to `PREVIEW_COUNT` times with an estimate of the first clean latent.

    Raises:
        TropeError: a latent contains NaN or infinity.
    """
    step_count = len(scheduler.timesteps)
    guided_step_count = count_leading_steps(schedule.guided_fraction, step_count)
    steered_step_count = count_leading_steps(schedule.steered_fraction, step_count)
    preview_steps = {step_count * index // PREVIEW_COUNT for index in range(PREVIEW_COUNT)}
    is_stochastic = "generator" in inspect.signature(scheduler.step).parameters
    step_arguments = {"generator": list(generators)} if is_stochastic else {}
    unet_timesteps = scheduler.timesteps.to(noise.device)

    latent = noise * scheduler.init_noise_sigma
    finite_flags = []
    for step, timestep in enumerate(progress.track_progress("Drawing", scheduler.timesteps)):
        if loss_weights is not None and step < steered_step_count:
            # GOME's update, z' = z - step_size * grad L, applies to the UNet's scaled input.
            scale = scheduler.scale_model_input(latent.new_ones(1), timestep)
            gradient = denoiser.compute_gradient(latent * scale, unet_timesteps[step], loss_weights)
            latent = latent - schedule.step_size * gradient / scale
        model_input = scheduler.scale_model_input(latent, timestep).to(denoiser.dtype)
        guidance = schedule.guidance if step < guided_step_count else None
        prediction = denoiser.predict_noise(model_input, unet_timesteps[step], guidance)
        if on_preview and step in preview_steps:
            on_preview(_estimate_clean_latent(scheduler, model_input[:1], prediction[:1], timestep))
        latent = scheduler.step(prediction, timestep, latent, **step_arguments).prev_sample
        finite_flags.append(latent.isfinite().all())

    # Reading a flag waits for the device, so all are read at once.
    for step, is_finite in enumerate(torch.stack(finite_flags).tolist(), 1):
        if not is_finite:
            raise create_overflow_error(f"The latent at step {step}", denoiser.dtype)
    return latent


def require_finite(values: Tensor, description: str, dtype: torch.dtype) -> None:
    """Raise `TropeError` if `values`, computed by a model in `dtype`, has NaN or infinity."""
    if not values.isfinite().all():
        raise create_overflow_error(description, dtype)


def create_overflow_error(description: str, dtype: torch.dtype) -> TropeError:
    """Create the error for a tensor that is not finite, which names a wider precision."""
    fixes = {
        torch.float16: 'Use `precision="bfloat16"` or `precision="float32"`.',
        torch.bfloat16: 'Use `precision="float32"`.',
    }
    precision = str(dtype).removeprefix("torch.")
    fix = fixes.get(dtype, "Choose another `model`.")
    return TropeError(f"{description} contains NaN or infinity in {precision}. {fix}")


def _estimate_clean_latent(
    scheduler: Any, model_input: Tensor, prediction: Tensor, timestep: Tensor
) -> Tensor:
    alpha_bar = float(scheduler.alphas_cumprod[int(timestep)])
    signal_scale, noise_scale = alpha_bar**0.5, (1 - alpha_bar) ** 0.5
    if scheduler.config.prediction_type == "v_prediction":
        return signal_scale * model_input.float() - noise_scale * prediction
    return (model_input.float() - noise_scale * prediction) / signal_scale
