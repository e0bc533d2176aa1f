"""Choosing the device on which a model runs, and its precision."""

import logging
from dataclasses import dataclass
from functools import cache

import torch

from trope.config import PRECISIONS
from trope.errors import TropeError, require_choice
from trope.models.cuda_support import describe_missing_kernels


@dataclass(frozen=True)
class DeviceConfig:
    """A torch device and the name of a precision, with "auto" resolved."""

    device: torch.device
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return getattr(torch, self.precision)


def resolve_device(device: str = "auto", precision: str = "auto") -> DeviceConfig:
    """Resolve "auto" to the accelerator, if there is one, and to its fastest precision.

    Raises:
        TropeError: this machine has no such `device`, torch has no code for it, or `precision` is
            unknown.
    """
    require_choice("precision", precision, PRECISIONS)
    torch_device = _select_usable_device(device)
    if precision == "auto":
        precision = _get_fastest_precision(torch_device)
    return DeviceConfig(torch_device, precision)


def resolve_training_device(device: str = "auto", precision: str = "auto") -> DeviceConfig:
    """Like `resolve_device`, but never float16, whose gradients underflow."""
    config = resolve_device(device, precision)
    if config.precision != "float16":
        return config
    has_bfloat16 = config.device.type == "cuda" and supports_bfloat16(config.device)
    return DeviceConfig(config.device, "bfloat16" if has_bfloat16 else "float32")


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether `device` is a GPU that computes in bfloat16 without emulation."""
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def has_cpu_feature(*features: str) -> bool:
    """Return whether the CPU has any of these instruction sets, under torch's names."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in features)


def _select_usable_device(name: str) -> torch.device:
    """torch calls a GPU available even if the build has no code for it, and fails at first use."""
    device = _parse_device(name)
    problem = describe_missing_kernels(device.index) if device.type == "cuda" else None
    if problem is None:
        return device
    if name != "auto":
        raise TropeError(problem)
    _warn_once(f"Using the CPU, because {problem}")
    return torch.device("cpu")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("trope").warning(message)


def _parse_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    available = ["auto", "cpu"]
    if accelerator:
        available.append(accelerator.type)
        available += [f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count())]
    require_choice("device", name, available)
    return torch.device(name)


def _get_fastest_precision(device: torch.device) -> str:
    if device.type != "cpu":
        return "float16"
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return "bfloat16" if has_cpu_feature("avx512_bf16", "amx_bf16") else "float32"
