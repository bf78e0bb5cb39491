"""Taking a call's gradients."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch

from foldspec.definition import tensors
from foldspec.definition.case import CONNECTED, GRADIENT, Array, Arrays
from foldspec.definition.torch_private import count_of_writes

Tensors = Mapping[str, torch.Tensor]
# Far above what another order of summation could cause, in a full precision and in half of one.
_REPEAT_TOLERANCE, _IF_HALF = 0.01, 0.2


def gradients(
    outputs: Tensors, cotangents: Tensors, leaves: Tensors, repeat: bool, *, of_the_repeat: bool
) -> tuple[Arrays, str | None]:
    """The gradients and, if backward misbehaves in another way than by wrong values, a message that says how.

    Those `of_the_repeat` are judged by the oracle, which sees far less of a difference than a comparison here can.
    """
    tolerance = _IF_HALF if any(each.dtype in tensors.HALVES for each in leaves.values()) else _REPEAT_TOLERANCE
    writes = [*map(count_of_writes, cotangents.values())]
    with _as_returned(leaves if of_the_repeat else {}) as returned:
        tensors.backward(outputs, cotangents, keep=repeat)
    connected = any(leaf.grad is not None for leaf in leaves.values())
    found, flaw = _collect(leaves), None
    if writes != [*map(count_of_writes, cotangents.values())]:
        flaw = "Backward wrote to the gradient that it was given, which its caller may share or reuse."
    elif repeat and connected and (second := _repeat(outputs, cotangents, leaves, keep=of_the_repeat)):
        found, flaw = second if of_the_repeat else found, _change(found, second, tolerance)
        flaw = flaw or _overwritten(returned, outputs, cotangents, leaves)
    return {CONNECTED: np.array(connected), **found}, flaw


@contextmanager
def _as_returned(leaves: Tensors) -> Iterator[dict[str, torch.Tensor]]:
    """The gradients as torch.autograd.grad hands them out. A leaf's .grad is a copy of one that others hold too."""
    returned: dict[str, torch.Tensor] = {}
    with ExitStack() as hooks:
        for name, leaf in leaves.items():
            hooks.enter_context(leaf.register_hook(partial(returned.__setitem__, name)))  # type: ignore[no-untyped-call]
        yield returned


def _collect(leaves: Tensors) -> dict[str, Array]:
    """None counts as zero."""
    found = {}
    for name, leaf in leaves.items():
        gradient = leaf.grad
        dense = (
            torch.zeros_like(leaf)
            if gradient is None
            else gradient
            if gradient.layout is torch.strided
            else gradient.to_dense()
        )
        found[GRADIENT + name] = tensors.array_of(dense)
    for leaf in leaves.values():
        leaf.grad = None
    return found


def _repeat(outputs: Tensors, cotangents: Tensors, leaves: Tensors, *, keep: bool = False) -> dict[str, Array] | None:
    try:
        tensors.backward(outputs, cotangents, keep)
    except Exception:
        # Refusing a second pass gives no wrong gradient.
        return None
    return _collect(leaves)


def _change(first: Arrays, second: Arrays, tolerance: float) -> str | None:
    with np.errstate(all="ignore"):
        allowed = tolerance * max(np.abs(values).max() for values in first.values())
        changed = [name for name in first if np.abs(second[name] - first[name]).max() > allowed]
    if not changed:
        return None
    return f"A second backward through the same graph gives another gradient of {changed[0].removeprefix(GRADIENT)}."


def _overwritten(returned: Tensors, outputs: Tensors, cotangents: Tensors, leaves: Tensors) -> str | None:
    """One more pass, with other values, shows a gradient that lies in a buffer which backward uses again."""
    views = {name: x for name, x in returned.items() if x is not None and x.layout is torch.strided}
    before = {name: tensors.array_of(each).tobytes() for name, each in views.items()}
    if views:
        _repeat(outputs, {name: -each for name, each in cotangents.items()}, leaves)
    changed = [name for name, each in views.items() if tensors.array_of(each).tobytes() != before[name]]
    return f"A later backward overwrote the gradient of {changed[0]} that an earlier one returned." if changed else None
