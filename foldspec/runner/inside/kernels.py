"""Some of torch's own kernels go wrong on odd strides, which is no fault of the code that calls them."""

from contextlib import suppress
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from foldspec.definition.torch_private import (
    DispatchMode,
    current_autograd_node,
    is_mutable,
    tree_leaves,
    tree_map_only,
)

# Of a result's largest element. Another order of summation moves it far less.
_GROSS = 1e-3


class CheckedKernels(DispatchMode):  # type: ignore[no-untyped-call]
    """Each operation on non-contiguous tensors runs on contiguous copies too, whose values stand if the two differ.

    Its results keep their strides, so that a solution's own assumptions about those still show.
    """

    found_a_fault = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = args, kwargs or {}
        if all(map(_is_plain, tree_leaves(given))) or not _ignores_strides(op):
            return op(*args, **given[1])
        # Made first, since a normalisation updates its statistics without saying so.
        copies = tree_map_only(torch.Tensor, _contiguous_copy, given)
        try:
            result = op(*args, **given[1])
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


def _contiguous_copy(x: torch.Tensor) -> torch.Tensor:
    return x.clone(memory_format=torch.contiguous_format) if x.layout is torch.strided else x


def _ignores_strides(op: Any) -> bool:
    """Whether it should. A view depends on them, and so is the caller's choice, unless torch's backward takes it."""
    if is_mutable(op) or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    if any(word in op.__name__ for word in ("stride", "empty", "alias", "unsafe_view", "contiguous")):
        return False
    node = current_autograd_node()
    return not op.is_view or (node is not None and not isinstance(node, BackwardCFunction))


def _differ(own: torch.Tensor, right: torch.Tensor) -> bool:
    if not own.is_floating_point() or not own.numel() or own.shape != right.shape:
        return False
    largest = float(right.abs().nan_to_num(0, 0).max())
    return not torch.allclose(own, right, rtol=0, atol=_GROSS * largest, equal_nan=True)
