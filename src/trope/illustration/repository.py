"""The files of an image model: which are needed, which are on disk, and their download."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from huggingface_hub import hf_hub_download

from trope.errors import ModelError
from trope.illustration import single_file
from trope.illustration.description import (
    PIPELINE_CONFIG_FILE,
    ModelDescription,
    list_components,
    read_description,
)
from trope.models import hub
from trope.models.hub_errors import translate_errors

WEIGHT_FILE = re.compile(
    r"(diffusion_pytorch_)?model(\.(?P<variant>fp16|bf16))?(-\d+-of-\d+)?\.safetensors"
)
VARIANT_PREFERENCES = {
    "float32": (None, "fp16", "bf16"),
    "float16": ("fp16", None, "bf16"),
    "bfloat16": ("bf16", "fp16", None),
}
"""For each precision, the variants of a weight file in order of preference. None has no infix."""
Variants = dict[str, str | None]
"""The selected variant of each component that has weights."""


def describe_model(model: str, loras: tuple[str, ...] = ()) -> ModelDescription:
    """Read a model's configuration, which is downloaded if necessary, but not its weights.

    Raises:
        ModelError: the model is missing, gated, damaged or unreachable.
    """
    with translate_errors(model, "model"):
        if Path(model).is_file():
            directory = single_file.fetch_config_directory(model)
        elif Path(model).is_dir():
            directory = Path(model)
            if not (directory / PIPELINE_CONFIG_FILE).is_file():
                raise FileNotFoundError(f"the directory has no {PIPELINE_CONFIG_FILE}")
        elif model.endswith(single_file.SUFFIXES):
            raise FileNotFoundError("there is no such file")
        else:
            return read_description(model, loras, lambda name: _fetch_file(model, name))
        return read_description(model, loras, directory.joinpath)


def require_weights(description: ModelDescription, precision: str) -> None:
    """Raise `ModelError` unless the model's weights are on disk or can be downloaded."""
    model = description.name
    if Path(model).is_file():
        return
    components = list_components(description.pipeline)
    with translate_errors(model, "model"):
        try:
            select_local_variants(model, components, precision)
        except FileNotFoundError:
            if Path(model).exists():
                raise
            select_variants(hub.list_remote_files(model), components, precision)


def has_weights_on_disk(model: str) -> bool:
    """Return whether `model` can be loaded with no download. It makes no request."""
    if Path(model).exists() or not hub.is_on_disk(model, PIPELINE_CONFIG_FILE):
        return Path(model).exists()
    try:
        pipeline_config = json.loads(_fetch_file(model, PIPELINE_CONFIG_FILE).read_bytes())
        select_local_variants(model, list_components(pipeline_config), "float16")
    except (OSError, ValueError):
        return False
    return True


def get_directory(model: str) -> Path:
    """Return the directory of a local model, or a hub model's snapshot in the cache."""
    return Path(model) if Path(model).is_dir() else _fetch_file(model, PIPELINE_CONFIG_FILE).parent


def select_local_variants(model: str, components: Iterable[str], precision: str) -> Variants:
    """Call `select_variants` on the model's files that are on disk."""
    directory = get_directory(model)
    file_names = [path.relative_to(directory).as_posix() for path in directory.glob("*/*")]
    return select_variants(file_names, components, precision)


def select_variants(
    file_names: Collection[str], components: Iterable[str], precision: str
) -> Variants:
    """Select each component's safetensors files for `precision`.

    Raises:
        FileNotFoundError: a component has no files, or a model among them has no safetensors.
    """
    variants = {}
    for component in components:
        names = _list_component_files(file_names, component)
        if not names:
            raise FileNotFoundError(f"its {component} is missing")
        available = {match["variant"] for match in map(WEIGHT_FILE.fullmatch, names) if match}
        if available:
            variants[component] = min(available, key=VARIANT_PREFERENCES[precision].index)
        elif "config.json" in names and not re.search("tokenizer|processor", component):
            raise FileNotFoundError(f"its {component} has no safetensors weights")
    return variants


def download_model(description: ModelDescription, precision: str) -> None:
    """Announce and download one variant of each component's weights, and the metadata."""
    model = description.name
    file_sizes = hub.list_remote_files(model)
    components = list_components(description.pipeline)
    variants = select_variants(file_sizes, components, precision)
    required_names = [PIPELINE_CONFIG_FILE]
    for component in components:
        for name in _list_component_files(file_sizes, component):
            match = WEIGHT_FILE.fullmatch(name)
            is_metadata = any(map(PurePosixPath(name).match, hub.METADATA_PATTERNS))
            if is_metadata or (match and match["variant"] == variants[component]):
                required_names.append(f"{component}/{name}")
    directory = get_directory(model)
    missing_names = [name for name in required_names if not (directory / name).exists()]
    hub.announce_download(model, sum(file_sizes[name] for name in missing_names))
    hub.download_files(model, required_names)


def upgrade_cached_weights(description: ModelDescription, precision: str) -> None:
    """Download the full weights for float32, if the cache has only the rounded ones."""
    model = description.name
    if precision != "float32" or Path(model).exists():
        return
    # Without the hub, the weights on disk are used. Without those, loading downloads them.
    with suppress(ModelError), translate_errors(model, "model"):
        variants = select_local_variants(model, list_components(description.pipeline), precision)
        if any(variants.values()):
            download_model(description, precision)


def _list_component_files(file_names: Iterable[str], component: str) -> list[str]:
    paths = map(PurePosixPath, file_names)
    return [path.name for path in paths if str(path.parent) == component]


def _fetch_file(model: str, name: str) -> Path:
    return Path(hub.fetch_files(hf_hub_download, model, "model", filename=name))
