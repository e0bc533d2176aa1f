"""A whole checkpoint in one safetensors file, in the layout of Stable Diffusion's original code."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import safe_open

from trope.errors import ModelError
from trope.illustration.description import ModelDescription, list_components
from trope.models import hub
from trope.models.hub_errors import translate_errors

SUFFIXES = (".safetensors", ".ckpt")
DENOISER_KEY_PREFIX = "model.diffusion_model."
CONFIG_REPOSITORIES = {
    "sd_xl_turbo": "stabilityai/sdxl-turbo",
    "sd_turbo": "stabilityai/sd-turbo",
    r"(v2-1_)?512-": "stabilityai/stable-diffusion-2-1-base",
}
"""By file name, the official checkpoints whose tensors have the shapes of another model's."""


def fetch_config_directory(path: str) -> Path:
    """Return a directory with the file's configurations and tokenizers, from its base model.

    Raises:
        ValueError: the file is not a whole checkpoint in safetensors.
        ModelError: the base model's metadata is not on disk, and cannot be downloaded.
    """
    repository = _identify_base_repository(Path(path))
    try:
        return _fetch_metadata(repository)
    except ModelError as error:
        raise ModelError(
            f"Cannot load the model {path} without the configuration and tokenizer of its base"
            f" model. {error} Or give a diffusers directory as `model`."
        ) from error


def load_pipeline(description: ModelDescription, dtype: Any) -> Any:
    """Load the file that `description` names, through diffusers' `from_single_file`."""
    import diffusers

    path = description.name
    pipeline = getattr(diffusers, description.pipeline_class).from_single_file(
        path, config=str(fetch_config_directory(path)), dtype=dtype, local_files_only=True
    )
    # diffusers ignores the empty tensors by which a file marks its parameterisation.
    keys = _read_shapes(Path(path))
    if "v_pred" in keys and "unet" in list_components(description.pipeline):
        overrides: dict[str, Any] = {"prediction_type": "v_prediction"}
        if "ztsnr" in keys:
            overrides |= {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
        pipeline.scheduler = diffusers.EulerDiscreteScheduler.from_config(
            pipeline.scheduler.config, **overrides
        )
    return pipeline


def _fetch_metadata(repository: str) -> Path:
    directory = Path(
        hub.fetch_files(snapshot_download, repository, "", allow_patterns=hub.METADATA_PATTERNS)
    )
    # The cache may have only the few files that `repository.describe_model` reads.
    if not (directory / "tokenizer").is_dir():
        with translate_errors(repository, ""):
            directory = hub.download_files(repository, hub.METADATA_PATTERNS)
    return directory


def _identify_base_repository(path: Path) -> str:
    import torch
    from diffusers.loaders.single_file_utils import fetch_diffusers_config

    if path.suffix != ".safetensors":
        raise ValueError("a checkpoint file must be safetensors, since a pickle can run code")
    shapes = _read_shapes(path)
    if not any(key.startswith(DENOISER_KEY_PREFIX) for key in shapes):
        is_lora = any("lora" in key for key in shapes)
        raise ValueError("it is a LoRA, for `loras`" if is_lora else "it is not a whole checkpoint")
    for pattern, repository in CONFIG_REPOSITORIES.items():
        if re.match(pattern, path.name):
            return repository
    tensors = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
    return fetch_diffusers_config(tensors)["pretrained_model_name_or_path"]


def _read_shapes(path: Path) -> dict[str, list[int]]:
    with safe_open(path, "pt") as file:
        return {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
