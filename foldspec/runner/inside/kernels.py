"""Some of torch's own kernels go wrong on odd strides or long sums, which is no fault of the code that calls them."""

from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from foldspec.definition.tensors import HALVES, tensors_in
from foldspec.definition.torch_private import (
    DispatchMode,
    current_autograd_node,
    is_mutable,
    tree_leaves,
    tree_map_only,
    without_function_modes,
)

# Of a result's largest element. Another order of summation moves it far less.
_GROSS = 1e-3
# In the names of operations whose results depend on how memory is laid out.
_OF_MEMORY = ("stride", "empty", "alias", "unsafe_view", "contiguous", "set_")
_WITHOUT_SUMS = frozenset([torch.Tag.pointwise, torch.Tag.nondeterministic_seeded, torch.Tag.inplace_view])


class CheckedKernels(DispatchMode):  # type: ignore[no-untyped-call]
    """Each operation on non-contiguous tensors runs on contiguous copies too, whose values stand if the two differ.

    Its results keep their strides, so that a solution's own assumptions about those still show. Each operation that
    may sum in half precision runs in float32 too, and those values stand.
    """

    def __init__(self, *, of_strides: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._of_strides, self.found_a_fault = of_strides, False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # In backward, a ban or a simulated device would otherwise take these calls for the solution's.
        with without_function_modes():
            return self._widened(op, args, kwargs or {})

    def _widened(self, op: Any, args: Any, kwargs: Any) -> Any:
        if not _may_sum(op) or not any(map(_is_half, tensors_in(args))):
            return self._checked(op, args, kwargs)
        wide = _float32_copy(args), {key: _float32_copy(each) for key, each in kwargs.items()}
        result = self._checked(op, args, kwargs)
        with suppress(RuntimeError):
            for own, right in zip(tensors_in(result), tensors_in(op(*wide[0], **wide[1])), strict=True):
                if _is_half(own) and own.layout is torch.strided and not own.equal(right.to(own.dtype)):
                    own.copy_(right)
                    self.found_a_fault = True
        return result

    def _checked(self, op: Any, args: Any, kwargs: Any) -> Any:
        given = args, kwargs
        if not self._of_strides or all(map(_is_plain, tree_leaves(given))) or not _ignores_strides(op):
            return op(*args, **kwargs)
        # Made first, since a normalisation updates its statistics without saying so.
        copies = tree_map_only(torch.Tensor, _contiguous_copy, given)
        try:
            result = op(*args, **kwargs)
        except RuntimeError:
            result = op(*copies[0], **copies[1])
            self.found_a_fault = True
            return result
        with suppress(RuntimeError):
            sound = [] if op.is_view else tree_leaves(op(*copies[0], **copies[1]))
            for own, right in zip(tree_leaves(result), sound, strict=False):
                if isinstance(own, torch.Tensor) and _differ(own, right):
                    own.copy_(right)
                    self.found_a_fault = True
        return result


def _is_plain(x: object) -> bool:
    if not isinstance(x, torch.Tensor) or x.layout is not torch.strided:
        return True
    return x.is_contiguous() and all(x.stride()) and not x.storage_offset()


def _is_half(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.dtype in HALVES


@cache
def _may_sum(op: Any) -> bool:
    is_a_move = op.is_view or any(word in op.__name__ for word in (*_OF_MEMORY, "copy", "clone"))
    return not is_a_move and _WITHOUT_SUMS.isdisjoint(op.tags)


def _float32_copy(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return list(map(_float32_copy, x))
    return x if not isinstance(x, torch.Tensor) else _contiguous_copy(x.float() if _is_half(x) else x)


def _contiguous_copy(x: torch.Tensor) -> torch.Tensor:
    return x.clone(memory_format=torch.contiguous_format) if x.layout is torch.strided else x


def _ignores_strides(op: Any) -> bool:
    """Whether it should. A view depends on them, and so is the caller's choice, unless torch's backward takes it."""
    if is_mutable(op) or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    if any(word in op.__name__ for word in _OF_MEMORY):
        return False
    node = current_autograd_node()
    return not op.is_view or (node is not None and not isinstance(node, BackwardCFunction))


def _differ(own: torch.Tensor, right: torch.Tensor) -> bool:
    if not own.is_floating_point() or not own.numel() or own.shape != right.shape:
        return False
    largest = float(right.abs().nan_to_num(0, 0).max())
    return not torch.allclose(own, right, rtol=0, atol=_GROSS * largest, equal_nan=True)
