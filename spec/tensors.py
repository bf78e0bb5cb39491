"""Arrays as torch tensors with the strides that a case asks for."""

from collections.abc import Mapping
from typing import Any

import torch


def lay_out(values: torch.Tensor, layout: str | None) -> torch.Tensor:
    """A new tensor equal to `values`, arranged in memory as `layout` says."""
    if layout == "transposed":
        backwards = tuple(reversed(range(values.dim())))
        return values.permute(backwards).clone(memory_format=torch.contiguous_format).permute(backwards)
    if layout == "sliced":
        # Every other element of a larger tensor; code that reads the gaps finds ones.
        whole = values.new_ones([2 * size + 1 for size in values.shape])
        return whole[(slice(1, None, 2),) * values.dim()].copy_(values)
    core = values
    if layout == "expanded":
        for axis in range(values.dim()):
            if bool((core == core.narrow(axis, 0, 1)).all()):
                core = core.narrow(axis, 0, 1)
        return core.clone(memory_format=torch.contiguous_format).expand(values.shape)
    return core.clone(memory_format=torch.contiguous_format)


def build(arrays: Mapping[str, Any], layouts: Mapping[str, str], *, requires_grad: bool) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, array in arrays.items():
        tensor = torch.from_numpy(array.copy())
        # Storage that torch owns is aligned alike on every run, and kernels round by alignment.
        tensor = lay_out(tensor, layouts[name]).detach() if name in layouts else tensor.clone()
        tensors[name] = tensor.requires_grad_(requires_grad and tensor.is_floating_point())
    return tensors


def nest(tensors: Mapping[str, torch.Tensor], groups: Mapping[str, str]) -> dict[str, Any]:
    """Keyword arguments, with each tensor that `groups` names inside its dict."""
    arguments: dict[str, Any] = {}
    for name, tensor in tensors.items():
        holder = arguments.setdefault(groups[name], {}) if name in groups else arguments
        holder[name] = tensor
    return arguments
