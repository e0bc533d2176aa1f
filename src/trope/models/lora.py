"""Low-rank adapters: small trained updates to a pretrained model's linear layers."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn


class _AdaptedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.linear = linear
        down = linear.weight.new_empty(rank, linear.in_features).normal_()
        self.down = nn.Parameter(down / linear.in_features**0.5)
        self.up = nn.Parameter(linear.weight.new_zeros(linear.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) + x @ self.down.T @ self.up.T


def add_adapters(model: nn.Module, prefixes: tuple[str, ...], rank: int) -> None:
    """Add a trainable update to each linear layer whose path starts with one of `prefixes`."""
    for path, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and path.startswith(prefixes):
            model.set_submodule(path, _AdaptedLinear(module, rank))


def export_adapters(model: nn.Module) -> dict[str, np.ndarray]:
    """Return the updates in float16, under the keys `PATH.down` and `PATH.up`."""
    return {
        name: parameter.detach().half().cpu().numpy()
        for name, parameter in model.named_parameters()
        if name.endswith((".down", ".up"))
    }


def merge_adapters(model: nn.Module, tensors: Mapping[str, np.ndarray]) -> None:
    """Add the updates from `export_adapters` to the weights, so that they cost no time to run."""
    for path in {name.rpartition(".")[0] for name in tensors}:
        weight = model.get_parameter(f"{path}.weight")
        up, down = (torch.tensor(tensors[f"{path}.{name}"]).float() for name in ("up", "down"))
        weight.data = torch.addmm(weight.data.float().cpu(), up, down).to(weight)
