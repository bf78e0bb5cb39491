"""The tensors that a call is given, and whether it has left them alone."""

from collections.abc import Iterator, Mapping
from operator import is_
from typing import Any

import numpy as np
import torch

from foldspec.definition.packing import Array, Cycle, Packed, unpacked
from foldspec.definition.tensors import array_of, has_a_view, refill
from foldspec.definition.torch_private import count_of_writes


class Inputs:
    """Most tensors have a view in numpy. A write through that is like one through .data, which torch does not count."""

    def __init__(self, tensors: dict[str, torch.Tensor], given: Mapping[str, Packed]) -> None:
        self.tensors, self._given = tensors, given
        self._views = {name: tensor.numpy(force=True) for name, tensor in tensors.items() if has_a_view(tensor)}
        self._addresses = {name: tensors[name].data_ptr() for name in self._views}

    def _values_of(self, name: str, tensor: torch.Tensor) -> Array:
        """`tensor` is that input or a view of it, unless a solution has given it other memory."""
        return self._views[name] if tensor.data_ptr() == self._addresses.get(name) else array_of(tensor)

    def refill(self, given: Mapping[str, Packed], tracked: list[str]) -> None:
        self._given = given
        for name, tensor in self.tensors.items():
            if name in self._views:
                self._values_of(name, tensor)[...] = unpacked(given[name])
            else:
                refill(tensor, unpacked(given[name]))
            tensor.requires_grad = name in tracked

    def is_held_by(self, name: str, tensor: torch.Tensor) -> bool:
        values, given = self._values_of(name, tensor), self._given[name]
        if isinstance(given, Cycle):
            return given.equals(values)
        # Bytes are quicker to compare, but a view that stands in for equal values may hold 0.0 for -0.0.
        return values.tobytes() == given.tobytes() or np.array_equal(values, given)


class Snapshot:
    """The `arguments` just before a call. They hold the `passed` tensors, which are the inputs or views of them."""

    def __init__(self, inputs: Inputs, passed: Mapping[str, torch.Tensor], arguments: Mapping[str, Any]) -> None:
        self._inputs, self._passed = inputs, passed
        self._forms = [_form(tensor) for tensor in passed.values()]
        self._dicts = [(holder, _entries(holder)) for holder in arguments.values() if isinstance(holder, dict | list)]

    def changed_a_dict(self) -> bool:
        pairs = ((_entries(holder), was) for holder, was in self._dicts)
        return not all(
            now.keys() == was.keys() and all(map(is_, map(now.get, was), was.values())) for now, was in pairs
        )

    def changed_tensors(self) -> Iterator[str]:
        for (name, tensor), was in zip(self._passed.items(), self._forms, strict=True):
            form = _form(tensor)
            if form != was and form[:-1] != was[:-1]:
                yield f"The call changed the shape, strides, dtype or autograd flags of {name}."
            elif form != was or not self._inputs.is_held_by(name, tensor):
                yield f"The call wrote to {name}."


def _entries(holder: dict[str, Any] | list[Any]) -> dict[Any, Any]:
    return dict(enumerate(holder) if isinstance(holder, list) else holder.items())


def _form(tensor: torch.Tensor) -> tuple[object, ...]:
    """The last entry is the count of writes."""
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad, tensor.is_leaf, count_of_writes(tensor)
