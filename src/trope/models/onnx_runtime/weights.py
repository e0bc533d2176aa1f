"""Memory-mapping the weights of a model that is pinned to a revision of the hub."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import safe_open

from trope.models import hub
from trope.models.onnx_runtime.graph import Arrays
from trope.models.spec import EncoderSpec

T = TypeVar("T")
WEIGHTS_FILE = "model.safetensors"
LENGTH_BYTE_COUNT = 8
"""A safetensors file starts with the length of its JSON header."""


def load_snapshot(spec: EncoderSpec, parameter: str, load: Callable[[Path], T]) -> T:
    """Call `load` on the model's directory in the hub's cache, after a download if it fails.

    The directory is named here, since importing the hub's client takes half a second.

    Raises:
        ModelError: the model is damaged or unreachable. The message names `parameter`.
    """
    from huggingface_hub import constants

    def load_directory(model: str, revision: str, **_: Any) -> T:
        repository = "--".join(["models", *model.split("/")])
        return load(Path(constants.HF_HUB_CACHE, repository, "snapshots", revision))

    return hub.load_pretrained(
        load_directory, spec.model, parameter, revision=spec.revision, use_safetensors=True
    )


def map_weights(directory: Path) -> dict[str, np.ndarray]:
    """Return read-only views of the float32 tensors in `directory`, which safetensors would copy.

    Raises:
        SafetensorError: the file is truncated, or its header is damaged.
    """
    path = directory / WEIGHTS_FILE
    with safe_open(path, "numpy") as validated_file:
        names = validated_file.keys()
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    data_start = LENGTH_BYTE_COUNT + int.from_bytes(content[:LENGTH_BYTE_COUNT].tobytes(), "little")
    header = json.loads(content[LENGTH_BYTE_COUNT:data_start].tobytes())
    weights = {}
    for name in names:
        entry = header[name]
        if entry["dtype"] == "F32":
            start, end = entry["data_offsets"]
            tensor_bytes = content[data_start + start : data_start + end]
            weights[name] = tensor_bytes.view(np.float32).reshape(entry["shape"])
    return weights


def select_weights(weights: Arrays, prefix: str) -> dict[str, np.ndarray]:
    """Return the weights under `prefix` as a graph names them: without it, and with "_" for "."."""
    return {
        name.removeprefix(prefix).replace(".", "_"): weight
        for name, weight in weights.items()
        if name.startswith(prefix)
    }
