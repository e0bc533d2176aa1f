"""Choosing what runs an encoder: ONNX Runtime for the default models on a CPU, or else torch."""

import ctypes
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from trope.models.base_encoder import Adapters, BaseImageEncoder, BaseTextEncoder
from trope.models.onnx_runtime.minilm import MinilmEncoder
from trope.models.onnx_runtime.siglip import SiglipEncoder
from trope.models.spec import MINILM, MINILM_REVISION, SIGLIP_IMAGE_SPEC, EncoderSpec


def select_image_encoder(spec: EncoderSpec, device: str, precision: str) -> BaseImageEncoder:
    """Return an encoder of `spec`, not loaded yet, for a `device` and a `precision`."""
    if spec == SIGLIP_IMAGE_SPEC and _can_use_onnx_runtime(spec, device, precision):
        return SiglipEncoder(spec)
    from trope.models.encoders import create_image_encoder

    return create_image_encoder(spec, device, precision)


def select_text_encoder(
    spec: EncoderSpec, device: str, precision: str, adapters: Adapters | None = None
) -> BaseTextEncoder:
    """Like `select_image_encoder`, with low-rank `adapters` to add to the weights."""
    is_minilm = (spec.model, spec.revision, spec.pooling) == (MINILM, MINILM_REVISION, ("mean",))
    if is_minilm and _can_use_onnx_runtime(spec, device, precision):
        return MinilmEncoder(spec, adapters=adapters)
    from trope.models.encoders import create_text_encoder

    return create_text_encoder(spec, device, precision, adapters)


def _can_use_onnx_runtime(spec: EncoderSpec, device: str, precision: str) -> bool:
    is_local_directory = Path(spec.model).exists()
    if is_local_directory or precision not in ("auto", "float32"):
        return False
    if device == "auto" and _may_have_accelerator():
        from trope.models.device import resolve_device

        return resolve_device(device).device.type == "cpu"
    return device in ("auto", "cpu")


def _may_have_accelerator() -> bool:
    """Return False where torch cannot have an accelerator, without importing it."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    build = version("torch").partition("+")[2]  # such as "cpu", "cu128" or "rocm7.0"; "" on PyPI
    if build and not build.startswith("cu"):
        return build != "cpu"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:  # NVIDIA's driver is not installed
        return False
    return True
