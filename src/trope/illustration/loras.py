"""Fusing a LoRA into a pipeline."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download

from trope.data.paths import is_directory, is_file
from trope.errors import TropeError
from trope.models import hub

DEFAULT_LORA_FILE_NAME = "pytorch_lora_weights.safetensors"
TRAINING_STATE_MARKERS = ("scheduler", "optimizer", "checkpoint")


def fetch_lora(lora: str) -> str:
    """Return the path of a LoRA, which is downloaded if necessary, or raise `ModelError`."""
    if is_file(lora) or is_directory(lora):
        return lora
    return hub.fetch_files(_fetch_lora_file, lora, "loras")


def fuse_lora(pipeline: Any, lora: str) -> None:
    """Merge a LoRA into the weights, where it costs nothing per step."""
    hub.load_pretrained(
        pipeline.load_lora_weights,
        fetch_lora(lora),
        "loras",
        download=lambda _: None,  # the file is on disk by now
        weight_name=None,
        use_safetensors=True,
        adapter_name="added",
    )
    if not any(pipeline.get_list_adapters().values()):
        raise TropeError(f"{lora} contains no LoRA for this model. Choose another with `loras`.")
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()


def _fetch_lora_file(repository: str, local_files_only: bool = False, **arguments: Any) -> str:
    """Download a repository's one LoRA file. Offline, diffusers cannot tell which file that is."""
    if local_files_only:
        snapshot = snapshot_download(repository, local_files_only=True, ignore_patterns="*")
        file_names = sorted(path.name for path in Path(snapshot).iterdir())
    else:
        file_names = list_repo_files(repository)
    weight_files = []
    for name in file_names:
        is_training_state = any(marker in name for marker in TRAINING_STATE_MARKERS)
        if name.endswith(".safetensors") and not is_training_state:
            weight_files.append(name)
    if not weight_files:
        raise FileNotFoundError("it has no safetensors file")
    name = DEFAULT_LORA_FILE_NAME if DEFAULT_LORA_FILE_NAME in weight_files else weight_files[0]
    return hf_hub_download(repository, name, local_files_only=local_files_only, **arguments)
