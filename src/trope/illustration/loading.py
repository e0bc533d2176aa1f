"""Creation of a `Checkpoint`, from a model's files or from the user's pipeline."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import DiffusionPipeline

from trope.errors import TropeError
from trope.illustration import repository, single_file
from trope.illustration.checkpoint import Checkpoint
from trope.illustration.description import (
    DENOISER_NAMES,
    ModelDescription,
    describe_pipeline,
    list_components,
)
from trope.illustration.loras import fuse_lora
from trope.illustration.memory import translate_memory_errors
from trope.models import hub
from trope.models.device import DeviceConfig


class KeyMismatchError(Exception):
    """A component's weights do not match its architecture, so part of it would be random."""

    def __init__(self, component: str, key: str) -> None:
        super().__init__(f"the weights of its {component} do not match its configuration, at {key}")


def load_checkpoint(
    description: ModelDescription, device_config: DeviceConfig, offload: bool
) -> Checkpoint:
    """Load a pipeline from safetensors files, downloading them if necessary, and fuse its LoRAs.

    Args:
        description: from `repository.describe_model`.
        device_config: the execution device and precision.
        offload: whether idle components stay on the CPU.

    Raises:
        TropeError: the model or a LoRA cannot be loaded, or does not fit in the device's memory.
    """
    repository.upgrade_cached_weights(description, device_config.precision)
    pipeline = hub.load_pretrained(
        lambda *_, **__: _load_pipeline(description, device_config),
        description.name,
        "model",
        download=lambda _: repository.download_model(description, device_config.precision),
    )
    for lora in description.loras:
        fuse_lora(pipeline, lora)
    if description.loras:  # an adapter leaves the weights frozen, which `Checkpoint` would misread
        get_denoiser(pipeline).requires_grad_(True)
    loaded_description = describe_pipeline(pipeline, description.name, description.loras)
    checkpoint = Checkpoint(pipeline, loaded_description, device_config, is_owned=True)
    if checkpoint.needs_vae_upcast():
        pipeline.vae.float()
    with translate_memory_errors(is_steered=False), hub.silence_model_libraries():
        if offload:
            pipeline.enable_model_cpu_offload(device=device_config.device)
        else:
            pipeline.to(device_config.device)
    return checkpoint


def wrap_pipeline(pipeline: Any) -> Checkpoint:
    """Describe the user's pipeline with its current device and precision, without changing it."""
    denoiser = get_denoiser(pipeline)
    precision = str(denoiser.dtype).removeprefix("torch.")
    # Under CPU offload, `pipeline.device` is not the device that computes.
    device_config = DeviceConfig(pipeline._execution_device, precision)
    name = str(pipeline.name_or_path or type(pipeline).__name__)
    return Checkpoint(pipeline, describe_pipeline(pipeline, name), device_config, is_owned=False)


def get_denoiser(pipeline: Any) -> Any:
    """Return the pipeline's UNet or transformer, or the pipeline itself if it has neither.

    Raises:
        TropeError: `pipeline` is not a diffusers pipeline.
    """
    if not isinstance(pipeline, DiffusionPipeline):
        raise TropeError(
            f"`pipeline` is a {type(pipeline).__name__}, not a diffusers pipeline."
            " For a hub id or a directory, call Illustrator.from_pretrained."
        )
    for name in DENOISER_NAMES:
        if getattr(pipeline, name, None) is not None:
            return getattr(pipeline, name)
    return pipeline


def _load_pipeline(description: ModelDescription, device_config: DeviceConfig) -> Any:
    if Path(description.name).is_file():
        pipeline = single_file.load_pipeline(description, device_config.dtype)
    else:
        pipeline = _load_directory(description, device_config)
    for name, component in pipeline.components.items():
        if isinstance(component, transformers.PreTrainedTokenizerBase):
            hub.require_vocabulary(component)
        elif isinstance(component, torch.nn.Module):
            for key, weight in component.named_parameters():
                if weight.is_meta:
                    raise KeyMismatchError(name, key)
    return pipeline


def _load_directory(description: ModelDescription, device_config: DeviceConfig) -> Any:
    """Load each model separately, because a pipeline only logs the weights that it lacks."""
    directory = repository.get_directory(description.name)
    components = list_components(description.pipeline)
    variants = repository.select_local_variants(
        description.name, components, device_config.precision
    )
    options = {"dtype": device_config.dtype, "use_safetensors": True, "local_files_only": True}
    models = {}
    for name, variant in variants.items():
        model_class = _find_model_class(*components[name])
        if model_class is not None:
            models[name] = _load_model(model_class, directory / name, variant=variant, **options)
    return DiffusionPipeline.from_pretrained(
        str(directory), **models, **options, trust_remote_code=False
    )


def _find_model_class(library: str, class_name: str) -> Any:
    """Return a component's class, or None to leave an unusual one to the pipeline's loader."""
    libraries = {"diffusers": diffusers, "transformers": transformers}
    module = libraries.get(library) or getattr(diffusers.pipelines, library, None)
    model_class = getattr(module, class_name, None)
    model_bases = (diffusers.ModelMixin, transformers.PreTrainedModel)
    is_model = isinstance(model_class, type) and issubclass(model_class, model_bases)
    return model_class if is_model else None


def _load_model(model_class: Any, directory: Path, **options: Any) -> Any:
    model, report = model_class.from_pretrained(
        str(directory), output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    keys = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if directory.name == "unet":  # other components' files often have unused tensors
        keys += report["unexpected_keys"]
    if keys:
        raise KeyMismatchError(directory.name, min(keys))
    return model
