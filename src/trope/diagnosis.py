"""`trope.doctor` and `trope.clear_cache`."""

import platform
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING

from huggingface_hub import scan_cache_dir
from huggingface_hub.errors import CacheNotFound

from trope.config import PRESETS
from trope.detection.detector import Detector
from trope.errors import EXTRAS, TropeError
from trope.models.cache import get_cache_directory, list_cache_files
from trope.models.spec import GPT2, PARSERS
from trope.reading.reader import DEFAULT_MODEL
from trope.records import Record

if TYPE_CHECKING:
    from trope.illustration.estimates import PresetFit

REPORTED_PACKAGES = ("trope", "torch", "transformers", "diffusers")


@dataclass(frozen=True)
class Diagnosis(Record):
    """The state of an installation.

    Attributes:
        versions: The versions of Python and the main packages.
        device: The device that "auto" selects.
        precision: The precision that "auto" selects.
        threads: The number of CPU threads that torch uses.
        models: The bytes on disk of each default model, or 0 until its weights are downloaded.
        parser: The installed spaCy pipeline, if any.
        extras: Whether each optional extra is installed.
        cache: The directory of cached embeddings and OCR text.
        cache_bytes: The size of that cache.
        gpu_problems: The cause and the fix for each NVIDIA GPU that torch cannot use.
        presets: For each preset, whether its model fits in memory, and its time on a CPU.
    """

    versions: dict[str, str]
    device: str
    precision: str
    threads: int
    models: dict[str, int]
    parser: str | None
    extras: dict[str, bool]
    cache: str
    cache_bytes: int
    gpu_problems: tuple[str, ...]
    presets: "tuple[PresetFit, ...]"


def doctor() -> Diagnosis:
    """Report where models would run, and what is installed and cached.

    It makes no network request, and loads no encoder, chat model or image model.

    Returns:
        The versions, the device, any unusable GPU, the presets that fit, the models on disk, the
        extras and the cache.
    """
    import torch

    from trope.illustration.estimates import assess_presets
    from trope.models.cuda_support import list_gpu_problems
    from trope.models.device import resolve_device

    device_config = resolve_device()
    device_name = str(device_config.device)
    if device_config.device.type == "cuda":
        device_name += f" ({torch.cuda.get_device_name()})"
    versions = {package: version(package) for package in REPORTED_PACKAGES}
    model_sizes = _measure_downloaded_models()
    return Diagnosis(
        versions=versions | {"python": platform.python_version()},
        device=device_name,
        precision=device_config.precision,
        threads=torch.get_num_threads(),
        models={model: model_sizes.get(model, 0) for model in _list_default_models()},
        parser=next(filter(find_spec, PARSERS), None),
        extras={extra: bool(find_spec(module)) for extra, module in EXTRAS.items()},
        cache=str(get_cache_directory()),
        cache_bytes=sum(path.stat().st_size for path in list_cache_files()),
        gpu_problems=tuple(list_gpu_problems()),
        presets=tuple(assess_presets()),
    )


def clear_cache() -> None:
    """Delete the cached embeddings and OCR text. Models stay, since other programs share them.

    Raises:
        TropeError: If a cache file cannot be deleted.
    """
    for path in list_cache_files():
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise TropeError(
                f"Cannot delete {path} ({error.strerror}). Check its directory's permissions."
            ) from None


def _list_default_models() -> list[str]:
    return [
        *Detector.from_pretrained().encoder_models,
        DEFAULT_MODEL,
        *(preset.model for preset in PRESETS.values()),
        GPT2,
    ]


def _measure_downloaded_models() -> dict[str, int]:
    """Return the size in bytes of each model in the hub's cache that has weights."""
    try:
        repositories = scan_cache_dir().repos
    except CacheNotFound:
        return {}
    model_sizes = {}
    for repository in repositories:
        files = chain.from_iterable(revision.files for revision in repository.revisions)
        if any(file.file_name.endswith(".safetensors") for file in files):
            model_sizes[repository.repo_id] = repository.size_on_disk
    return model_sizes
