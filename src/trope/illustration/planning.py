"""The settings that take effect, given the user's, the preset's and the model family's."""

from dataclasses import dataclass, replace

from trope.config import PRESETS, Drawing, Preset
from trope.errors import ModelError, TropeError
from trope.illustration.description import ModelDescription
from trope.illustration.families import SDXL_PIPELINE, Family, identify_family

IMAGE_INPUT_PIPELINE_MARKERS = ("Img2Img", "Inpaint", "Upscale", "Fill", "Control", "Edit")
FAST_PRESET_SIDE = 512


@dataclass(frozen=True)
class SamplingPlan:
    """How one model is sampled.

    Attributes:
        family: the model's family.
        preset: the preset that takes effect, or None if the model's own settings replace it.
        steps: the number of denoising steps. None is an unknown pipeline's default.
        guidance: the guidance scale. None if an unknown pipeline has none.
        guided_fraction: the leading fraction of the steps that use classifier-free guidance.
        steered_fraction: the leading fraction of the steps that apply the binding update.
        scheduler: the class that replaces the checkpoint's scheduler, if one does.
        size: (width, height) in pixels. None is an unknown pipeline's default.
        notes: the differences from the request.
    """

    family: Family
    preset: str | None
    steps: int | None
    guidance: float | None
    guided_fraction: float
    steered_fraction: float
    scheduler: str | None
    size: tuple[int, int] | None
    notes: tuple[str, ...] = ()

    @property
    def uses_negative_prompt(self) -> bool:
        """Whether a negative prompt takes effect."""
        return self.family.uses_negative_prompt(self.guidance)

    def get_schedule(self) -> Preset:
        """Return the settings of `sampler.denoise`."""
        return Preset(
            model=self.family.name,
            steps=self.steps or 0,
            guidance=self.guidance or 0,
            guided_fraction=self.guided_fraction if self.uses_negative_prompt else 0,
            steered_fraction=self.steered_fraction,
            scheduler=self.scheduler,
        )


def plan_sampling(model: ModelDescription, drawing: Drawing) -> SamplingPlan:
    """Choose each setting: the user's, else the preset's if it suits the model, else the model's.

    Raises:
        ModelError: the model does not generate an image from text alone.
        TropeError: the model does not support `drawing.steps` or `drawing.size`.
    """
    _require_text_to_image(model)
    family = identify_family(model)
    plan = _plan_defaults(model, family, drawing.preset)
    notes = []
    if plan.preset != drawing.preset and (drawing.steps is None or drawing.guidance is None):
        source = f"the settings of {plan.preset}" if plan.preset else "the model's own settings"
        notes.append(f"The {drawing.preset} preset does not suit {family.name}, so {source} apply.")
    if drawing.guidance not in (None, plan.guidance):
        if family.guidance_parameter:
            plan = replace(plan, guidance=drawing.guidance)
        else:
            notes.append(f"{family.name} ignores `guidance`.")
    plan = replace(
        plan, steps=drawing.steps or plan.steps, size=drawing.size or plan.size, notes=tuple(notes)
    )
    if family.is_steerable:
        _require_unet_settings(model, plan)
    return plan


def _plan_defaults(model: ModelDescription, family: Family, preset_name: str) -> SamplingPlan:
    # A few steps give noise from a model that is not distilled, and its own 50 are not fast.
    if preset_name == "fast" and "balanced" in family.presets:
        preset_name = "balanced"
    preset = PRESETS[preset_name]
    side = family.native_side and (model.native_side or family.native_side)
    if side and preset_name == "fast" and "fast" in family.presets:
        side = side if model.pipeline_class == SDXL_PIPELINE else min(side, FAST_PRESET_SIDE)
    is_quality = preset_name == "quality"  # which means the model's own settings, unsteered
    is_steered = family.is_steerable and not is_quality
    plan = SamplingPlan(
        family=family,
        preset=preset_name if is_quality else None,
        steps=family.steps,
        guidance=family.guidance,
        guided_fraction=1,
        steered_fraction=PRESETS["balanced"].steered_fraction if is_steered else 0,
        scheduler=family.scheduler,
        size=(side, side) if side else None,
    )
    if preset_name not in family.presets:
        return plan
    return replace(
        plan,
        preset=preset_name,
        steps=preset.steps,
        guidance=preset.guidance,
        guided_fraction=preset.guided_fraction,
        steered_fraction=preset.steered_fraction,
        scheduler=preset.scheduler or family.scheduler,
    )


def _require_text_to_image(model: ModelDescription) -> None:
    needs_image = any(marker in model.pipeline_class for marker in IMAGE_INPUT_PIPELINE_MARKERS)
    takes_no_prompt = bool(model.call_defaults) and "prompt" not in model.call_defaults
    # An inpainting UNet also takes a mask and a masked image, whatever its pipeline's class.
    has_extra_inputs = model.denoiser.get("_class_name") == "UNet2DConditionModel" and (
        model.denoiser.get("in_channels", 0) > model.denoiser.get("out_channels", 0)
    )
    if needs_image or takes_no_prompt or has_extra_inputs:
        raise ModelError(
            f"{model.name} is not a text-to-image model: it is for inpainting or another task that"
            " needs more than a prompt. Choose another `model`."
        )


def _require_unet_settings(model: ModelDescription, plan: SamplingPlan) -> None:
    level_count = len(model.denoiser.get("down_block_types", ()))
    min_side = model.latent_scale * 2 ** max(level_count - 1, 0)
    if plan.size and min(plan.size) < min_side:
        raise TropeError(
            f"The size {plan.size[0]}x{plan.size[1]} is too small for this model's UNet."
            f" Give a `size` of at least {min_side}x{min_side}."
        )
    max_steps = model.scheduler.get("original_inference_steps")
    if max_steps and plan.steps and plan.steps > max_steps:
        raise TropeError(
            f"`steps` is {plan.steps}, but {plan.family.name} takes at most {max_steps}."
            " Give fewer: it is made for 1 to 8."
        )
