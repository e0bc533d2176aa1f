"""Faster floating-point linear layers and convolutions on CPUs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from trope.models import winograd
from trope.models.device import DeviceConfig, has_cpu_feature

CONV2D_ARGUMENT_COUNT = 7  # as `nn.Conv2d` calls it: all by position
MIN_WINOGRAD_CHANNELS = 192
MIN_WINOGRAD_PIXELS_PER_CHANNEL = 3


def use_fast_linear(
    device_config: DeviceConfig, enabled: bool = True
) -> AbstractContextManager[object]:
    """Return a context in which float32 linear layers use oneDNN: twice MKL's speed on AMD CPUs.

    That holds with AVX-512. With AVX2 alone MKL is as fast or faster, so there the context has no
    effect, nor on other devices and precisions, nor if `enabled` is false.
    """
    is_float32_cpu = device_config.device.type == "cpu" and device_config.precision == "float32"
    if (
        enabled
        and is_float32_cpu
        and has_cpu_feature("avx512_f")
        and torch.backends.mkldnn.is_available()
    ):
        return _OneDnnLinearMode()
    return nullcontext()


def use_fast_convolution(
    device_config: DeviceConfig, enabled: bool = True
) -> AbstractContextManager[object]:
    """Return a context in which each convolution runs by the fastest method for its shape.

    oneDNN reorders a convolution's weights on every call. With few pixels and many channels that
    takes longer than the arithmetic, whereas a matrix product reads the weights in place. With many
    pixels, Winograd's method is faster. The context has no effect on a GPU, in float16, or if
    `enabled` is false.
    """
    if enabled and device_config.device.type == "cpu" and device_config.precision != "float16":
        return _FastConvolutionMode()
    return nullcontext()


class _OneDnnLinearMode(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear and not kwargs and args[0].dtype == torch.float32:
            if args[0].requires_grad:
                return _FrozenLinearFunction.apply(*args)
            return _run_onednn_linear(*args)
        return func(*args, **(kwargs or {}))


class _FrozenLinearFunction(torch.autograd.Function):
    """Adds the input's gradient, which is all that binding needs, to oneDNN's operator."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _run_onednn_linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, None, None]:
        return _run_onednn_linear(output_gradients[0], context.weight.T), None, None


def _run_onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _FastConvolutionMode(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is functional.conv2d and len(args) == CONV2D_ARGUMENT_COUNT:
            inputs, weight, bias, *geometry = args
            if _is_dense_and_keeps_size(weight, geometry):
                pixel_count = inputs.numel() // inputs.shape[1]
                if pixel_count < len(weight):
                    return _convolve_as_linear(inputs, weight, bias)
                if _is_faster_with_winograd(inputs, weight, pixel_count):
                    return winograd.convolve_3x3(inputs, weight, bias)
        return func(*args, **(kwargs or {}))


def _is_dense_and_keeps_size(weight: Tensor, geometry: Sequence[Any]) -> bool:
    stride, padding, dilation, groups = geometry
    kernel_size = weight.shape[-1]
    is_dense = stride == (1, 1) and dilation == (1, 1) and groups == 1
    return is_dense and kernel_size in (1, 3) and padding == (kernel_size // 2, kernel_size // 2)


def _is_faster_with_winograd(inputs: Tensor, weight: Tensor, pixel_count: int) -> bool:
    """Return whether the transforms cost less than they save, as measured with AVX2 alone."""
    is_tiled = not any(side % winograd.OUTPUT_TILE_SIDE for side in inputs.shape[2:])
    return (
        is_tiled
        and weight.shape[2:] == (3, 3)
        and min(weight.shape[:2]) >= MIN_WINOGRAD_CHANNELS
        and pixel_count >= MIN_WINOGRAD_PIXELS_PER_CHANNEL * len(weight)
        and inputs.dtype == torch.float32
        and not inputs.requires_grad
        and has_cpu_feature("avx2")
        and not has_cpu_feature("avx512_f")
    )


def _convolve_as_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Gather each pixel's neighbourhood into one row (im2col), and multiply by the weights."""
    kernel_size = weight.shape[-1]
    height, width = inputs.shape[2:]
    margin = kernel_size // 2
    padded = functional.pad(inputs.permute(0, 2, 3, 1), (0, 0, margin, margin, margin, margin))
    shifted_inputs = []
    for top, left in product(range(kernel_size), repeat=2):
        shifted_inputs.append(padded[:, top : top + height, left : left + width])
    patches = torch.cat(shifted_inputs, dim=3)
    weight_matrix = weight.permute(0, 2, 3, 1).flatten(1)  # a view, in channels-last format
    return functional.linear(patches, weight_matrix, bias).permute(0, 3, 1, 2)
