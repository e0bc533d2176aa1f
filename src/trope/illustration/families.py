"""What each family of image models needs, and how a checkpoint's family is recognised.

The values are those of the models' cards and of diffusers' pipelines.
"""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

from trope.illustration.description import ModelDescription, list_components

CLIP_TOKEN_COUNT = 77
SHORT_SCENE_WORDS, LONG_SCENE_WORDS = 30, 60
SDXL_PIPELINE = "StableDiffusionXLPipeline"
STEERABLE_PIPELINES = ("StableDiffusionPipeline", "LatentConsistencyModelPipeline", SDXL_PIPELINE)
CONSISTENCY_SCHEDULERS = ("LCMScheduler", "TCDScheduler")
Z_IMAGE_TURBO_SHIFT = 3.0
# Distillation often leaves no trace in a configuration, so names are evidence too.
LCM_NAME = re.compile(r"(?i)(?<![a-z])lcm(?![a-z])")
TURBO_NAME = re.compile(r"(?i)turbo|lightning")
TURBO_LORA_NAME = re.compile(r"(?i)(sd|xl)[-_]?(turbo|lightning)|hyper-?sd|dmd2")


@dataclass(frozen=True)
class Family:
    """The requirements of a family of checkpoints.

    Attributes:
        name: the name in an `Illustration`.
        half_precision: the 16-bit type in which the model's activations stay finite.
        steps: the number of denoising steps. None is the pipeline's default.
        guidance: the guidance scale. None is the pipeline's default.
        native_side: the image's width and height, unless the denoiser's configuration gives them.
        negative_prompt_above: the guidance scale above which a negative prompt takes effect, or
            None if it never does.
        max_prompt_tokens: the length of the longest prompt. None is the tokenizer's limit.
        is_steerable: whether binding applies.
        presets: the presets whose schedules were made for this family.
        scheduler: the class of the scheduler that it needs. None is the checkpoint's own.
        guidance_parameter: the pipeline's parameter for the scale, or None if it is ignored.
        prompt_tokenizer: the component whose tokens `max_prompt_tokens` counts.
    """

    name: str
    half_precision: str
    steps: int | None
    guidance: float | None
    native_side: int | None
    negative_prompt_above: float | None
    max_prompt_tokens: int | None
    is_steerable: bool = False
    presets: tuple[str, ...] = ()
    scheduler: str | None = None
    guidance_parameter: str | None = "guidance_scale"
    prompt_tokenizer: str = "tokenizer"

    @property
    def max_scene_words(self) -> int:
        """The length of scene that leaves room for the grounding in the prompt."""
        is_long = (self.max_prompt_tokens or 0) > CLIP_TOKEN_COUNT
        return LONG_SCENE_WORDS if is_long else SHORT_SCENE_WORDS

    def uses_negative_prompt(self, guidance: float | None) -> bool:
        """Return whether a negative prompt takes effect at this guidance scale."""
        threshold = self.negative_prompt_above
        return threshold is not None and guidance is not None and guidance > threshold


MANY_STEP_PRESETS = ("balanced", "paper")
SD1 = Family("SD 1.x", "float16", 50, 7.5, 512, 1, 77, True, MANY_STEP_PRESETS)
SD2 = Family("SD 2.x", "float16", 50, 7.5, 768, 1, 77, True, MANY_STEP_PRESETS)
SDXL = Family("SDXL", "float16", 50, 5.0, 1024, 1, 77, True, MANY_STEP_PRESETS)
EDM = Family("SDXL with EDM", "float16", 50, 3.0, 1024, 1, 77, True)
TURBO = Family("Turbo", "float16", 4, 0.0, 512, 1, 77, True)
LCM = Family("LCM", "float16", 4, 8.0, 768, None, 77, True, ("fast",), "LCMScheduler")
LCM_LORA = Family("LCM-LoRA", "float16", 4, 1.0, 512, 1, 77, True, scheduler="LCMScheduler")
SD3 = Family("SD3", "float16", 28, 7.0, 1024, 1, 256, prompt_tokenizer="tokenizer_3")
SD3_TURBO = replace(SD3, name="SD3 Turbo", steps=4, guidance=0.0)
FLUX = Family("FLUX.1 dev", "bfloat16", 28, 3.5, 1024, None, 512, prompt_tokenizer="tokenizer_2")
FLUX_SCHNELL = replace(
    FLUX,
    name="FLUX.1 schnell",
    steps=4,
    guidance=0.0,
    max_prompt_tokens=256,
    guidance_parameter=None,
)
KLEIN_BASE = Family("FLUX.2 klein base", "bfloat16", 50, 4.0, 1024, None, 512)
KLEIN = replace(KLEIN_BASE, name="FLUX.2 klein", steps=4, guidance=1.0, guidance_parameter=None)
Z_IMAGE = Family("Z-Image", "bfloat16", 50, 5.0, 1024, 0, 512)
Z_IMAGE_TURBO = replace(Z_IMAGE, name="Z-Image Turbo", steps=8, guidance=0.0)
SANA = Family("Sana", "bfloat16", 20, 4.5, 1024, 1, 300)
QWEN_IMAGE = Family(
    "Qwen-Image", "bfloat16", 50, 4.0, 1024, 1, 512, guidance_parameter="true_cfg_scale"
)


def identify_family(model: ModelDescription) -> Family:
    """Return the family of a checkpoint. An unknown one gets its pipeline's own defaults."""
    is_named_turbo = bool(TURBO_NAME.search(PurePath(model.name).name))
    match model.pipeline_class:
        case name if name in STEERABLE_PIPELINES:
            return _identify_unet_family(model, is_named_turbo)
        case "StableDiffusion3Pipeline":
            family = SD3_TURBO if is_named_turbo else SD3
            if "text_encoder_3" in list_components(model.pipeline):
                return family
            return replace(family, max_prompt_tokens=CLIP_TOKEN_COUNT, prompt_tokenizer="tokenizer")
        case "FluxPipeline":
            return FLUX if model.denoiser.get("guidance_embeds") else FLUX_SCHNELL
        case "Flux2KleinPipeline":
            return KLEIN if model.pipeline.get("is_distilled") else KLEIN_BASE
        case "ZImagePipeline":
            has_turbo_shift = model.scheduler.get("shift") == Z_IMAGE_TURBO_SHIFT
            return Z_IMAGE_TURBO if is_named_turbo or has_turbo_shift else Z_IMAGE
        case "SanaPipeline":
            return SANA
        case "QwenImagePipeline":
            return QWEN_IMAGE
    return _create_unknown_family(model)


def _identify_unet_family(model: ModelDescription, is_named_turbo: bool) -> Family:
    if model.scheduler_class.startswith("EDM"):
        return EDM
    if model.denoiser.get("time_cond_proj_dim"):
        return LCM
    if model.scheduler_class in CONSISTENCY_SCHEDULERS:
        return replace(LCM_LORA, scheduler=None)
    names = [PurePath(name).name for name in (model.name, *model.loras)]
    if any(map(LCM_NAME.search, names)):
        return LCM_LORA

    is_named_turbo = is_named_turbo or any(map(TURBO_LORA_NAME.search, names))
    family = SD2 if model.denoiser.get("use_linear_projection") else SD1
    if model.pipeline_class == SDXL_PIPELINE:
        family = SDXL
    if not _starts_from_pure_noise(model):
        return replace(TURBO, scheduler="EulerDiscreteScheduler") if is_named_turbo else family
    # SD-Turbo and SDXL-Turbo are trained at 512 pixels, below the size of their base models.
    has_turbo_size = family is not SD1 and model.native_side == TURBO.native_side
    return TURBO if is_named_turbo or has_turbo_size else family


def _starts_from_pure_noise(model: ModelDescription) -> bool:
    """Return whether the scheduler is Turbo's: Euler, from the last timestep of training."""
    return (
        model.scheduler_class.startswith("Euler")
        and model.scheduler.get("timestep_spacing") == "trailing"
        and model.scheduler.get("prediction_type", "epsilon") == "epsilon"
    )


def _create_unknown_family(model: ModelDescription) -> Family:
    defaults = model.call_defaults
    # A pipeline that has both scales applies a negative prompt through `true_cfg_scale` only.
    has_true_guidance = (defaults.get("true_cfg_scale") or 0) > 1
    parameter = "true_cfg_scale" if has_true_guidance else "guidance_scale"
    has_negative_prompt = "negative_prompt" in defaults and (
        has_true_guidance or "true_cfg_scale" not in defaults
    )
    return Family(
        name=model.pipeline_class,
        half_precision="float16" if "unet" in list_components(model.pipeline) else "bfloat16",
        steps=defaults.get("num_inference_steps"),
        guidance=defaults.get(parameter),
        native_side=None,
        negative_prompt_above=1 if has_negative_prompt else None,
        max_prompt_tokens=None,
        guidance_parameter=parameter if parameter in defaults else None,
    )
