"""The CPU kernels give torch's own outputs and input gradients."""

import pytest
import torch
from torch import nn

from trope.models import kernels
from trope.models.device import resolve_device


@pytest.mark.parametrize(
    "create_layer",
    [
        lambda: nn.Linear(5, 7),
        lambda: nn.Conv2d(4, 64, 1),
        lambda: nn.Conv2d(4, 64, 3, padding=1),
        lambda: nn.Conv2d(4, 64, 3, padding=1, stride=2),
        lambda: nn.Conv2d(4, 64, 3, padding=1, groups=2),
        lambda: nn.Conv2d(4, 64, 3),
    ],
    ids=["linear", "1x1", "3x3", "strided", "grouped", "unpadded"],
)
def test_fast_kernels_match_torch(create_layer, monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_feature", lambda *_: True)
    torch.manual_seed(0)
    layer = create_layer().requires_grad_(False)
    inputs = torch.randn(2, 4, 3, 5, requires_grad=True)

    def compute_output_and_gradient():
        output = layer(inputs)
        return output, *torch.autograd.grad(output.square().sum(), inputs)

    expected = compute_output_and_gradient()
    cpu = resolve_device("cpu", "float32")
    with kernels.use_fast_linear(cpu), kernels.use_fast_convolution(cpu):
        torch.testing.assert_close(compute_output_and_gradient(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(1, 24, 28), (3, 72, 20), (1, 26, 28)])
@pytest.mark.parametrize("has_bias", [True, False])
@torch.no_grad()
def test_convolution_of_many_pixels_equals_torchs(shape, has_bias, monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_feature", lambda feature: feature == "avx2")
    torch.manual_seed(0)
    image_count, height, width = shape
    layer = torch.nn.Conv2d(192, 200, 3, padding=1, bias=has_bias)
    inputs = torch.randn(image_count, 192, height, width)
    expected = layer(inputs)
    with kernels.use_fast_convolution(resolve_device("cpu", "float32")):
        actual = layer(inputs)
    assert (actual - expected).norm() < 1e-5 * expected.norm()
    uses_winograd = height % 4 == 0
    assert torch.equal(actual, expected) != uses_winograd
