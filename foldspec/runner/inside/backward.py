"""Taking a call's gradients."""

from collections.abc import Mapping

import numpy as np
import torch

from foldspec.definition import tensors
from foldspec.definition.case import CONNECTED, GRADIENT, Array, Arrays

Tensors = Mapping[str, torch.Tensor]
# Far above what another order of summation could cause.
_REPEAT_TOLERANCE = 0.01


def gradients(
    outputs: Tensors, cotangents: Tensors, leaves: Tensors, repeat: bool, *, of_the_repeat: bool
) -> tuple[Arrays, str | None]:
    """The gradients and, if backward misbehaves in another way than by wrong values, a message that says how.

    Those `of_the_repeat` are judged by the oracle, which sees far less of a difference than a comparison here can.
    """
    versions = [each._version for each in cotangents.values()]
    tensors.backward(outputs, cotangents, keep=repeat)
    connected = any(leaf.grad is not None for leaf in leaves.values())
    found, flaw = _collect(leaves), None
    if versions != [each._version for each in cotangents.values()]:
        flaw = "Backward wrote to the gradient that it was given, which its caller may share or reuse."
    elif repeat and connected and (second := _repeat(outputs, cotangents, leaves)):
        found, flaw = second if of_the_repeat else found, _change(found, second)
    return {CONNECTED: np.array(connected), **found}, flaw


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
        found[GRADIENT + name] = dense.numpy(force=True)
    for leaf in leaves.values():
        leaf.grad = None
    return found


def _repeat(outputs: Tensors, cotangents: Tensors, leaves: Tensors) -> dict[str, Array] | None:
    try:
        tensors.backward(outputs, cotangents)
    except Exception:
        # Refusing a second pass gives no wrong gradient.
        return None
    return _collect(leaves)


def _change(first: Arrays, second: Arrays) -> str | None:
    with np.errstate(all="ignore"):
        allowed = _REPEAT_TOLERANCE * max(np.abs(values).max() for values in first.values())
        changed = [name for name in first if np.abs(second[name] - first[name]).max() > allowed]
    if not changed:
        return None
    return f"A second backward through the same graph gives another gradient of {changed[0].removeprefix(GRADIENT)}."
