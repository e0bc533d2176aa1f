"""Finding an NVIDIA GPU that the installed build of torch cannot use, and the build that can."""

import os
import re
import shutil
import subprocess
import warnings
from dataclasses import dataclass

import torch

# From torch.cuda.PYTORCH_RELEASES_CODE_CC. Later releases of torch drop the CUDA 12.6 build.
TORCH_VERSION = "2.13.0"
MIN_CAPABILITY = (5, 0)
MIN_CUDA_13_CAPABILITY = (7, 5)
MAX_CUDA_12_6_CAPABILITY = (9, 0)
MIN_CUDA_13_DRIVER = 580
QUERY_TIMEOUT_SECONDS = 10
ARCHITECTURE_PATTERN = re.compile(r"(sm|compute)_(\d+)(\d)")
QUERY_ROW_PATTERN = re.compile(r"^(.+), (\d+)\.(\d+), (\d+)\.", re.MULTILINE)

Capability = tuple[int, int]


@dataclass(frozen=True)
class NvidiaGpu:
    """A GPU's name, its compute capability, and its driver's major version."""

    name: str
    capability: Capability
    driver_version: int


def list_gpu_problems() -> list[str]:
    """Return the cause and the fix for each NVIDIA GPU that torch cannot use."""
    with warnings.catch_warnings(action="ignore"):  # torch warns of some of the same problems
        if torch.cuda.is_available():
            problems = map(describe_missing_kernels, range(torch.cuda.device_count()))
            return [problem for problem in problems if problem]
    return [_describe_unavailable_gpu(gpu) for gpu in _query_gpus()]


def describe_missing_kernels(index: int | None) -> str | None:
    """Return the cause and the fix if torch has no code for a CUDA device, and otherwise None.

    Args:
        index: the device's index, or None for the current device.
    """
    architectures = torch.cuda.get_arch_list()
    if not torch.version.cuda or not architectures:  # ROCm's devices are also called "cuda"
        return None
    capability = torch.cuda.get_device_capability(index)
    if any(_is_compatible(name, capability) for name in architectures):
        return None
    major, minor = capability
    return (
        f"torch {torch.__version__} has no code for {torch.cuda.get_device_name(index)}"
        f" (compute capability {major}.{minor}). {_describe_fix(capability)}"
    )


def _is_compatible(architecture: str, capability: Capability) -> bool:
    """Return whether code for an architecture, such as "sm_86", runs at `capability`."""
    match = ARCHITECTURE_PATTERN.match(architecture)
    assert match
    code_capability = (int(match[2]), int(match[3]))
    is_ptx = match[1] == "compute"  # the driver compiles it for any later GPU
    return code_capability <= capability and (is_ptx or code_capability[0] == capability[0])


def _query_gpus() -> list[NvidiaGpu]:
    """Return the GPUs that NVIDIA's driver reports, which needs no CUDA in torch."""
    program = shutil.which("nvidia-smi")
    if not program:
        return []
    command = [program, "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        result = subprocess.run(
            command, capture_output=True, errors="replace", timeout=QUERY_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    gpus = []
    for name, major, minor, driver_version in QUERY_ROW_PATTERN.findall(result.stdout):
        gpus.append(NvidiaGpu(name, (int(major), int(minor)), int(driver_version)))
    return gpus


def _describe_unavailable_gpu(gpu: NvidiaGpu) -> str:
    prefix = f"torch {torch.__version__} cannot use {gpu.name}"
    fix = _describe_fix(gpu.capability, gpu.driver_version)
    if not torch.version.cuda:
        return f"{prefix}, because it was built without CUDA. {fix}"
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices in ("", "-1"):
        return f"{prefix}, because CUDA_VISIBLE_DEVICES is {visible_devices!r}. Unset it."
    if int(torch.version.cuda.split(".")[0]) >= 13 and gpu.driver_version < MIN_CUDA_13_DRIVER:
        return f"{prefix}, because driver {gpu.driver_version} is too old for CUDA 13. {fix}"
    return f"{prefix}, because CUDA did not start. Update NVIDIA's driver, and restart."


def _describe_fix(capability: Capability, driver_version: int = MIN_CUDA_13_DRIVER) -> str:
    """Return the instruction that installs a build of torch for this GPU and driver."""
    if capability < MIN_CAPABILITY:
        return "No current build of torch supports this GPU, so use the CPU."
    has_old_driver = driver_version < MIN_CUDA_13_DRIVER
    fits_cuda_12_6 = capability <= MAX_CUDA_12_6_CAPABILITY
    needs_cuda_12_6 = capability < MIN_CUDA_13_CAPABILITY or (has_old_driver and fits_cuda_12_6)
    build = "cu126" if needs_cuda_12_6 else "cu130"
    # Without the build in the version, pip would keep the installed one.
    command = (
        f"pip install torch=={TORCH_VERSION}+{build}"
        f" --index-url https://download.pytorch.org/whl/{build}"
    )
    if has_old_driver and not needs_cuda_12_6:
        return f"Update NVIDIA's driver to {MIN_CUDA_13_DRIVER} or later, and run: {command}"
    return f"Run: {command}"
