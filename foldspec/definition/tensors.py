"""Arrays as the torch tensors of a call."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch

from foldspec.definition.packing import Cycle, Packed
from foldspec.definition.signature import Signature
from foldspec.definition.torch_private import run_backward


def lay_out(values: torch.Tensor, layout: str) -> torch.Tensor:
    """A new tensor equal to `values`, arranged in memory as `layout` says. Code that reads the gaps finds ones."""
    axes = list(range(values.dim()))
    if layout == "expanded":
        core = values
        for axis in axes:
            if bool((core == core.narrow(axis, 0, 1)).all()):
                core = core.narrow(axis, 0, 1)
        return core.clone(memory_format=torch.contiguous_format).expand(values.shape)
    if layout in ("offset", "shared"):
        return values.new_ones(values.numel() + 3)[3:].view(values.shape).copy_(values)
    if layout == "padded":
        whole = values.new_ones([size + 2 for size in values.shape])
        return whole[(slice(1, -1),) * len(axes)].copy_(values)
    if layout.startswith("transposed-"):
        return lay_out(values.permute(axes[::-1]), layout.removeprefix("transposed-")).permute(axes[::-1])
    if layout in ("sliced", "stepped"):
        stepping = axes if layout == "sliced" else axes[:1]
        whole = values.new_ones([2 * size + 1 if axis in stepping else size for axis, size in enumerate(values.shape)])
        return whole[(slice(1, None, 2),) * len(stepping)].copy_(values)
    order = axes[::-1] if layout == "transposed" else [int(axis) for axis in layout.removeprefix("permuted-")]
    return values.permute(order).clone(memory_format=torch.contiguous_format).permute([order.index(x) for x in axes])


def backward(outputs: Mapping[str, torch.Tensor], cotangents: Mapping[str, torch.Tensor], keep: bool = False) -> None:
    """Adds the gradient of sum(output * cotangent) to each leaf. With `keep`, it can be done again."""
    if names := [name for name in cotangents if outputs[name].requires_grad]:
        run_backward([outputs[name] for name in names], [cotangents[name] for name in names], keep)


def reorder(inputs: Mapping[str, torch.Tensor]) -> None:
    """Reverses all but the ends of each tensor, and leaves its sum, its address and its count of writes alone."""
    for tensor in {id(tensor): tensor for tensor in inputs.values() if all(tensor.stride())}.values():
        values = tensor.numpy(force=True)
        ends = values.flat[0], values.flat[-1]
        values[...] = np.flip(values).copy(order="K")
        values.flat[0], values.flat[-1] = ends


def shuffled(inputs: dict[str, torch.Tensor], rng: np.random.Generator) -> dict[str, torch.Tensor]:
    """In place."""
    for tensor in (each for each in inputs.values() if each.dim() and all(each.stride())):
        values = tensor.numpy(force=True)
        values[...] = rng.permuted(values)
    return inputs


def downstream(inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The same tensors as results of an earlier operation, as in the middle of a model."""
    views = {id(tensor): tensor[...] for tensor in inputs.values()}
    return {name: views[id(tensor)] for name, tensor in inputs.items()}


def tensor_of(values: Packed, layout: str | None = None) -> torch.Tensor:
    if isinstance(values, Cycle):
        tensor = torch.from_numpy(values._replace(shape=values.core).array()).expand(values.shape)
        if layout == "expanded" and values.core != values.shape:
            return tensor
        return lay_out(tensor, layout).detach() if layout else tensor.contiguous().detach()
    tensor = torch.from_numpy(values if values.flags.carray else np.array(values, order="C"))
    # Storage that torch owns is aligned alike on every run, and kernels round by alignment.
    return lay_out(tensor, layout).detach() if layout else tensor.clone()


def build(
    arrays: Mapping[str, Packed],
    layouts: Mapping[str, str],
    tracked: Collection[str],
    aliases: Mapping[str, str],
    as_parameters: bool,
) -> dict[str, torch.Tensor]:
    sharing = {name: tensor_of(arrays[name]) for name in arrays if layouts.get(name) == "shared"}
    own = {name: tensor_of(arrays[name], layouts.get(name)) for name in arrays if name not in (*aliases, *sharing)}
    own |= _in_one_buffer(sharing)
    for name in own.keys() & tracked:
        own[name] = torch.nn.Parameter(own[name]) if as_parameters else own[name].requires_grad_()
    return {name: own[aliases.get(name, name)] for name in arrays}


def _in_one_buffer(given: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Those of one dtype lie end to end. One that equals another, or its transpose, is a view of that one."""
    placed: dict[str, torch.Tensor] = {}
    for dtype in {each.dtype for each in given.values()}:
        alike = {name: each for name, each in given.items() if each.dtype == dtype}
        parts = torch.split(torch.cat([x.flatten() for x in alike.values()]), [x.numel() for x in alike.values()])
        for (name, values), part in zip(alike.items(), parts, strict=True):
            views = (view for x in placed.values() if x.dtype == dtype for view in (x, x.transpose(0, -1)))
            placed[name] = next((view for view in views if view.equal(values)), part.view(values.shape)).detach()
    return placed


def arguments(tensors: Mapping[str, torch.Tensor], signature: Signature, options: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments, with each tensor that belongs in a dict or a list inside it."""
    given: dict[str, Any] = {name: {} for name in (*signature.dicts, *signature.lists)}
    for name, tensor in tensors.items():
        if place := signature.places.get(name):
            given[place[0]][place[1]] = tensor
        else:
            given[name] = tensor
    given |= {name: [given[name][str(place)] for place in range(len(given[name]))] for name in signature.lists}
    return {name: value for name, value in (given | dict(options)).items() if name in signature.parameters}


def named(returned: Any, names: Collection[str]) -> dict[str, Any]:
    """A dict, a tuple, a list or a lone tensor, as a dict."""
    if isinstance(returned, Mapping):
        return dict(returned)
    is_many = isinstance(returned, tuple) or (isinstance(returned, list) and all(map(torch.is_tensor, returned)))
    return dict(zip(names, returned if is_many else [returned], strict=True)) if names else {}
