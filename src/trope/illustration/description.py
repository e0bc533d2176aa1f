"""What is known of an image model from its configuration alone, without its weights."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Config = Mapping[str, Any]
PIPELINE_CONFIG_FILE = "model_index.json"
DENOISER_NAMES = ("unet", "transformer")
DEFAULT_LATENT_SCALE = 8


@dataclass(frozen=True)
class ModelDescription:
    """The configuration of a pipeline and of its components.

    Attributes:
        name: the model's hub id or path.
        loras: the hub ids or paths of the LoRAs that are fused into it.
        pipeline: the contents of `model_index.json`.
        denoiser: the configuration of the UNet or the transformer.
        scheduler: the scheduler's configuration.
        vae: the VAE's configuration.
        call_defaults: the default arguments of the pipeline's `__call__`, once it is loaded.
    """

    name: str
    loras: tuple[str, ...]
    pipeline: Config
    denoiser: Config
    scheduler: Config
    vae: Config
    call_defaults: Config = field(default_factory=dict)

    @property
    def pipeline_class(self) -> str:
        """The name of the pipeline's class."""
        return str(self.pipeline.get("_class_name"))

    @property
    def scheduler_class(self) -> str:
        """The name of the scheduler's class."""
        return str(self.scheduler.get("_class_name"))

    @property
    def latent_scale(self) -> int:
        """The ratio of an image's width to its latent's."""
        levels = self.vae.get("block_out_channels") or self.vae.get("encoder_block_out_channels")
        return 2 ** (len(levels) - 1) if levels else DEFAULT_LATENT_SCALE

    @property
    def native_side(self) -> int | None:
        """The width of the training images, if the denoiser's configuration has it."""
        sample_size = self.denoiser.get("sample_size")
        return sample_size * self.latent_scale if isinstance(sample_size, int) else None


def list_components(pipeline_config: Config) -> dict[str, tuple[str, str]]:
    """Return the library and the class of each component in a `model_index.json`."""
    components = {}
    for name, value in pipeline_config.items():
        if not name.startswith("_") and isinstance(value, list | tuple) and value and value[0]:
            components[name] = (value[0], value[1])
    return components


def read_description(
    name: str, loras: tuple[str, ...], get_file: Callable[[str], Path]
) -> ModelDescription:
    """Describe a model from its JSON files, which `get_file` locates by their relative paths."""
    pipeline_config = json.loads(get_file(PIPELINE_CONFIG_FILE).read_bytes())
    components = list_components(pipeline_config)

    def read_config(component_names: tuple[str, ...], file_name: str = "config.json") -> Config:
        for component in component_names:
            if component in components:
                return json.loads(get_file(f"{component}/{file_name}").read_bytes())
        return {}

    return ModelDescription(
        name,
        loras,
        pipeline_config,
        denoiser=read_config(DENOISER_NAMES),
        scheduler=read_config(("scheduler",), "scheduler_config.json"),
        vae=read_config(("vae",)),
    )


def describe_pipeline(pipeline: Any, name: str, loras: tuple[str, ...] = ()) -> ModelDescription:
    """Describe a loaded diffusers pipeline, with the components that it has now."""

    def get_config(component_names: tuple[str, ...]) -> Config:
        for component_name in component_names:
            component = getattr(pipeline, component_name, None)
            if component is not None:
                return {**component.config, "_class_name": type(component).__name__}
        return {}

    parameters = inspect.signature(pipeline.__call__).parameters
    return ModelDescription(
        name,
        loras,
        {**pipeline.config, "_class_name": type(pipeline).__name__},
        denoiser=get_config(DENOISER_NAMES),
        scheduler=get_config(("scheduler",)),
        vae=get_config(("vae",)),
        call_defaults={key: parameter.default for key, parameter in parameters.items()},
    )
