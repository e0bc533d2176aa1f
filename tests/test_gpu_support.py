"""`trope doctor` beside an NVIDIA GPU that torch cannot use. The GPU and the build are mocks."""

import os
import re
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch

from trope import TropeError
from trope.models.cuda_support import list_gpu_problems
from trope.models.device import resolve_device

CUDA_12_6_ARCHITECTURES = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CUDA_13_ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CU126 = "pip install torch==2.13.0+cu126 --index-url https://download.pytorch.org/whl/cu126"
CU130 = "pip install torch==2.13.0+cu130 --index-url https://download.pytorch.org/whl/cu130"


def mock_cuda_device(monkeypatch, capability, architectures):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GeForce")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))


@pytest.fixture
def set_driver_output(tmp_path, monkeypatch):
    """Hide any real GPU, and return a function that sets what `nvidia-smi` prints."""
    if sys.platform == "win32":
        pytest.skip("the mock of nvidia-smi is a shell script")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)

    def write_program(output):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{output}'\n")
        program.chmod(0o755)

    return write_program


@pytest.mark.parametrize(
    ("cuda_version", "row", "expected_parts"),
    [
        (None, "NVIDIA GeForce RTX 3060, 8.6, 581.29", ["RTX 3060", "without CUDA", CU130]),
        (None, "NVIDIA GeForce GTX 1070, 6.1, 581.29", ["GTX 1070", "without CUDA", CU126]),
        (None, "NVIDIA GeForce RTX 5090, 12.0, 572.16", ["driver to 580", CU130]),
        (None, "Tesla K80, 3.7, 470.256.02", ["No current build"]),
        ("13.0", "NVIDIA A10, 8.6, 550.54.15", ["driver 550 is too old", CU126]),
        ("13.0", "NVIDIA A10, 8.6, 580.82.07", ["CUDA did not start"]),
    ],
)
def test_an_unavailable_gpu_gets_its_cause_and_fix(
    cuda_version, row, expected_parts, set_driver_output, monkeypatch
):
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    set_driver_output(row)
    (problem,) = list_gpu_problems()
    assert [part for part in expected_parts if part not in problem] == []


def test_a_gpu_that_the_environment_hides_needs_no_other_build(set_driver_output, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    set_driver_output("NVIDIA A10, 8.6, 580.82.07")
    (problem,) = list_gpu_problems()
    assert "CUDA_VISIBLE_DEVICES" in problem
    assert "pip" not in problem


def test_doctor_shows_the_unusable_gpu_and_the_presets_that_fit(
    set_driver_output, command, monkeypatch
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=12e9))
    set_driver_output("NVIDIA GeForce RTX 3060, 8.6, 581.29")
    output = command("doctor").out
    assert output.endswith(f"{CU130}\n")
    assert re.search(
        r"balanced +fits: needs \d\.\d of 12\.0 GB, and about \d+ \w+ an image", output
    )
    assert re.search(r"quality +does not fit", output)
    (record,) = command("doctor", "--json").records
    assert len(record["gpu_problems"]) == 1
    assert [fit["preset"] for fit in record["presets"] if not fit["fits"]] == ["quality"]


def test_a_driver_without_a_gpu_is_no_problem(set_driver_output):
    set_driver_output("No devices were found")
    assert list_gpu_problems() == []


@pytest.mark.parametrize(
    ("capability", "architectures", "expected_command"),
    [
        ((6, 1), CUDA_13_ARCHITECTURES, CU126),
        ((7, 0), CUDA_13_ARCHITECTURES, CU126),
        ((12, 0), CUDA_12_6_ARCHITECTURES, CU130),
        ((6, 1), CUDA_12_6_ARCHITECTURES, None),
        ((8, 9), CUDA_13_ARCHITECTURES, None),
        ((13, 0), CUDA_13_ARCHITECTURES, None),
    ],
)
def test_a_capability_that_the_build_lacks_names_the_build_that_has_it(
    capability, architectures, expected_command, monkeypatch
):
    mock_cuda_device(monkeypatch, capability, architectures)
    commands = [problem.partition("Run: ")[2] for problem in list_gpu_problems()]
    assert commands == ([expected_command] if expected_command else [])


def test_auto_avoids_a_gpu_that_the_build_has_no_code_for(monkeypatch, caplog):
    mock_cuda_device(monkeypatch, (6, 1), CUDA_13_ARCHITECTURES)
    assert [resolve_device().device.type for _ in range(2)] == ["cpu", "cpu"]
    (warning,) = caplog.messages
    assert warning.endswith(CU126)
    with pytest.raises(TropeError, match=r"compute capability 6\.1"):
        resolve_device("cuda")
    mock_cuda_device(monkeypatch, (6, 1), CUDA_12_6_ARCHITECTURES)
    assert resolve_device().device.type == "cuda"
