"""Arrays as the torch tensors of a call."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from foldspec.definition.packing import FAR_APART, Array, Cycle, Packed
from foldspec.definition.signature import CPU, Signature
from foldspec.definition.torch_private import run_backward

HALVES = (torch.bfloat16, torch.float16)
# Elements on each side of a guarded tensor. So many keep its alignment.
_GUARD = 4096


@dataclass(frozen=True)
class Placement:
    """Where tensors are made, and the `half` dtype of floats, if any. One that `is_guarded` has NaN all around it."""

    half: str = ""
    device: str = CPU
    is_guarded: bool = False

    def moved(self, values: Array) -> torch.Tensor:
        tensor = torch.from_numpy(values)
        tensor = tensor.to(getattr(torch, self.half)) if self.half and tensor.is_floating_point() else tensor
        return tensor if self.device == CPU else tensor.to(self.device)


_AS_HELD = Placement()


def has_a_view(tensor: torch.Tensor) -> bool:
    """In numpy."""
    return tensor.is_cpu and tensor.dtype not in HALVES


def array_of(tensor: torch.Tensor) -> Array:
    """A view where it has one."""
    return (tensor.detach().float() if tensor.dtype in HALVES else tensor).numpy(force=True)


def refill(tensor: torch.Tensor, values: Array) -> None:
    """torch does not count this write."""
    tensor.data.copy_(torch.from_numpy(np.array(values)))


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
    if layout == FAR_APART:
        return _far_apart(values)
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


def _far_apart(values: torch.Tensor) -> torch.Tensor:
    """The first stride fits int32, and the last row's offset does not. Without the memory, it is merely stepped."""
    rows = values.contiguous()
    step = (2**31 // max(len(rows) - 1, 1) // _GUARD + 1) * _GUARD
    # As much again is left for the solution.
    if rows.is_cuda and torch.cuda.mem_get_info()[0] < 2 * step * len(rows) * rows.itemsize:
        return lay_out(values, "stepped")
    return rows.new_empty_strided(rows.shape, (step, *rows.stride()[1:])).copy_(rows)


def _guarded(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides and offset, and NaN in its gaps and on both sides of its storage."""
    size, start = tensor.untyped_storage().nbytes(), _GUARD * tensor.itemsize
    around = tensor.new_full([size // tensor.itemsize + 2 * _GUARD], torch.nan).untyped_storage()
    guarded = tensor.new_empty(0).set_(
        around[start : start + size], tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    core = tuple(slice(None if stride else 1) for stride in tensor.stride())
    guarded[core] = tensor[core]
    return guarded


def backward(outputs: Mapping[str, torch.Tensor], cotangents: Mapping[str, torch.Tensor], keep: bool = False) -> None:
    """Adds the gradient of sum(output * cotangent) to each leaf. With `keep`, it can be done again."""
    if names := [name for name in cotangents if outputs[name].requires_grad]:
        run_backward([outputs[name] for name in names], [cotangents[name] for name in names], keep)


def reorder(inputs: Mapping[str, torch.Tensor]) -> None:
    """Reverses all but the ends of each tensor, and leaves its sum, its address and its count of writes alone."""
    for tensor in {id(tensor): tensor for tensor in inputs.values() if all(tensor.stride())}.values():
        values = array_of(tensor)
        flipped = np.array(np.flip(values))
        flipped.flat[0], flipped.flat[-1] = values.flat[0], values.flat[-1]
        refill(tensor, flipped)


def shuffled(inputs: dict[str, torch.Tensor], rng: np.random.Generator) -> dict[str, torch.Tensor]:
    """In place."""
    for tensor in (each for each in inputs.values() if each.dim() and all(each.stride())):
        refill(tensor, rng.permuted(array_of(tensor)))
    return inputs


def downstream(inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The same tensors as results of an earlier operation, as in the middle of a model."""
    views = {id(tensor): tensor[...] for tensor in inputs.values()}
    return {name: views[id(tensor)] for name, tensor in inputs.items()}


def tensor_of(values: Packed, layout: str | None = None, place: Placement = _AS_HELD) -> torch.Tensor:
    tensor = _laid_out(values, layout, place)
    return _guarded(tensor) if place.is_guarded and tensor.is_floating_point() and layout != FAR_APART else tensor


def _laid_out(values: Packed, layout: str | None, place: Placement) -> torch.Tensor:
    if isinstance(values, Cycle):
        tensor = place.moved(values._replace(shape=values.core).array()).expand(values.shape)
        if layout == "expanded" and values.core != values.shape:
            return tensor
        return lay_out(tensor, layout).detach() if layout else tensor.contiguous().detach()
    tensor = place.moved(values if values.flags.carray else np.array(values, order="C"))
    # Storage that torch owns is aligned alike on every run, and kernels round by alignment.
    return lay_out(tensor, layout).detach() if layout else tensor.clone()


def build(
    arrays: Mapping[str, Packed],
    layouts: Mapping[str, str],
    tracked: Collection[str],
    aliases: Mapping[str, str],
    as_parameters: bool,
    place: Placement,
) -> dict[str, torch.Tensor]:
    sharing = {name: tensor_of(arrays[name], None, place) for name in arrays if layouts.get(name) == "shared"}
    own = {x: tensor_of(arrays[x], layouts.get(x), place) for x in arrays if x not in (*aliases, *sharing)}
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


def tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for each in values if isinstance(values, list | tuple) else [values]:
        if isinstance(each, torch.Tensor):
            yield each
        elif isinstance(each, list | tuple):
            yield from tensors_in(each)
