"""Loading a model by hub id or directory, with a one-line error when that fails."""

import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub  # its names are imported on first use, which takes half a second

from trope.files import get_file_state
from trope.garbage_collection import pause_garbage_collection
from trope.models.hub_errors import translate_errors

T = TypeVar("T")
Downloader = Callable[[str], object]
LARGE_DOWNLOAD_BYTES = 100_000_000
METADATA_PATTERNS = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja", "*.tiktoken"]
WEIGHT_PATTERNS = ["model.safetensors", "model-*.safetensors", "adapter_model.safetensors"]

# Building a model changes torch's default dtype and device. Downloads never hold this lock.
_construction_lock = threading.RLock()


def load_pretrained(
    loader: Callable[..., T],
    model: str,
    parameter: str,
    *,
    download: Downloader | None = None,
    **arguments: Any,
) -> T:
    """Call a `from_pretrained` on files that are on disk, downloading them first if needed.

    A model that is on disk causes no request to the hub.

    Args:
        loader: called as `loader(model, local_files_only=True, **arguments)`.
        model: a hub id or a local path.
        parameter: the parameter that selects another model, for the error message.
        download: announces and fetches the model's files. By default, those of a transformers
            model, with the weights only if `arguments` has `use_safetensors`.

    Raises:
        ModelError: the model is missing, gated, damaged or unreachable.
    """
    has_weights = "use_safetensors" in arguments
    if has_weights and download is None:
        # Despite `local_files_only`, transformers asks the hub whether a model is an adapter.
        arguments["adapter_kwargs"] = {"local_files_only": True}
    # On a GPU, transformers would otherwise fetch compiled kernels from the hub and run them.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")

    def load_from_disk() -> T:
        with _construction_lock, pause_garbage_collection(), silence_model_libraries():
            return loader(model, local_files_only=True, **arguments)

    with translate_errors(model, parameter):
        try:
            return load_from_disk()
        except (OSError, ValueError):
            if Path(model).exists():
                raise
        if download:
            download(model)
        else:
            _download_transformers_model(model, arguments.get("revision"), has_weights)
        return load_from_disk()


def fetch_files(downloader: Callable[..., T], model: str, parameter: str, **arguments: Any) -> T:
    """Call `hf_hub_download` or `snapshot_download`, with no request if the files are on disk."""
    with translate_errors(model, parameter):
        with suppress(OSError, ValueError):
            return downloader(model, local_files_only=True, **arguments)
        return downloader(model, tqdm_class=_create_progress_class(), **arguments)


def list_remote_files(model: str) -> dict[str, int]:
    """Return the size in bytes of each file in a hub repository."""
    files = huggingface_hub.model_info(model, files_metadata=True).siblings or ()
    return {file.rfilename: file.size or 0 for file in files}


def announce_download(model: str, byte_count: int) -> None:
    """Log the size of a download, if it is large."""
    if byte_count >= LARGE_DOWNLOAD_BYTES:
        logging.getLogger("trope").warning(
            "Downloading %s, %.1f GB. This happens once.", model, byte_count / 1e9
        )


def download_files(model: str, patterns: list[str], revision: str | None = None) -> Path:
    """Download the files of a hub repository that match `patterns`, and return their directory."""
    directory = huggingface_hub.snapshot_download(
        model,
        revision=revision,
        allow_patterns=patterns,
        ignore_patterns=["onnx/*", "openvino/*", "coreml/*", "runs/*"],
        tqdm_class=_create_progress_class(),
    )
    return Path(directory)


def load_tokenizer(model: str, parameter: str, revision: str | None = None) -> Any:
    """Load a transformers tokenizer, and refuse one that has no vocabulary."""
    from transformers import AutoTokenizer

    def load_with_vocabulary(name: str, **arguments: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(name, **arguments)
        require_vocabulary(tokenizer)
        return tokenizer

    return load_pretrained(
        load_with_vocabulary, model, parameter, revision=revision, trust_remote_code=False
    )


def require_vocabulary(tokenizer: Any) -> None:
    """Raise OSError for the empty tokenizer that transformers builds when its files are missing."""
    if not tokenizer.decode(tokenizer.encode("a 1"), skip_special_tokens=True).strip():
        raise OSError("its tokenizer's files are missing")


def is_on_disk(model: str, config: str = "config.json") -> bool:
    """Return whether `model` is a local path, or its `config` file is in the hub's cache."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    with suppress(HFValidationError):
        return Path(model).exists() or isinstance(try_to_load_from_cache(model, config), str)
    return False


def get_revision(model: str, parameter: str, config: str = "config.json") -> str:
    """Return a string that changes whenever the model's files do: for a hub id, its commit."""
    if Path(model).exists():
        return get_local_state(model)
    config_path = fetch_files(huggingface_hub.hf_hub_download, model, parameter, filename=config)
    return Path(config_path).parent.name


def get_local_state(model: str) -> str:
    """Return the names, sizes and times of a local model's files; constant for a hub id."""
    path = Path(model)
    return get_file_state(*(sorted(path.rglob("*")) if path.is_dir() else [path]))


def is_download_progress_shown() -> bool:
    """Return whether the application handles trope's log, as the command does."""
    handlers = logging.getLogger("trope").handlers
    return not all(isinstance(handler, logging.NullHandler) for handler in handlers)


def _create_progress_class() -> type:
    """Return the hub's progress bar, hidden unless `is_download_progress_shown`."""
    from huggingface_hub.utils.tqdm import tqdm as hub_tqdm

    class DownloadProgress(hub_tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            if not is_download_progress_shown():
                options["disable"] = True
            super().__init__(*arguments, **options)

    return DownloadProgress


def _download_transformers_model(model: str, revision: str | None, has_weights: bool) -> None:
    if has_weights:
        with suppress(Exception):  # the download itself then fails, with the cause
            file_sizes = list_remote_files(model)
            weight_names = filter(re.compile(r"[^/]+\.safetensors").fullmatch, file_sizes)
            announce_download(model, sum(file_sizes[name] for name in weight_names))
    download_files(model, METADATA_PATTERNS + (WEIGHT_PATTERNS if has_weights else []), revision)


@contextmanager
def silence_model_libraries() -> Iterator[None]:
    """Suppress load reports and progress bars, then restore the application's settings."""
    with ExitStack() as restore:
        for name in ("transformers", "diffusers"):
            if name not in sys.modules:
                continue
            settings = sys.modules[name].utils.logging
            restore.callback(settings.set_verbosity, settings.get_verbosity())
            settings.set_verbosity(logging.CRITICAL)
            if name == "transformers":
                restore.callback(settings.set_tqdm_hook, settings.set_tqdm_hook(_create_hidden_bar))
            elif settings.is_progress_bar_enabled():
                restore.callback(settings.enable_progress_bar)
                settings.disable_progress_bar()
        yield


def _create_hidden_bar(factory: Callable[..., Any], arguments: Any, options: Any) -> Any:
    return factory(*arguments, **options | {"disable": True})
