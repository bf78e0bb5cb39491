"""Taking a call's gradients."""

from collections.abc import Mapping

import numpy as np
import torch

from foldspec.spec.case import CONNECTED, GRADIENT, Array, Arrays

Tensors = Mapping[str, torch.Tensor]
# Backward is repeated only for one small output, where it costs little.
_LARGEST_REPEATED = 50
# Far above what another order of summation could cause.
_REPEAT_TOLERANCE = 0.01


def gradients(outputs: Tensors, cotangents: Arrays, inputs: Tensors, given: Arrays) -> tuple[Arrays, str | None]:
    """The gradients and, if a second backward through the same graph gives others, a message that says so."""
    # Multiplied out, because handing cotangents to backward() makes torch import sympy.
    terms = [(outputs[name] * torch.from_numpy(cotangents[name].copy())).sum() for name in sorted(cotangents)]
    total = sum(terms[1:], terms[0])
    leaves = {name: inputs[name] for name in inputs if given[name].dtype.kind == "f"}
    repeat = len(terms) == 1 and all(each.size <= _LARGEST_REPEATED for each in cotangents.values())
    if total.requires_grad:
        total.backward(retain_graph=repeat)  # type: ignore[no-untyped-call]
    connected = any(leaf.grad is not None for leaf in leaves.values())
    first = _collect(leaves, given)
    flaw = _repeat(total, leaves, given, first) if repeat and connected else None
    return {CONNECTED: np.array(connected), **first}, flaw


def _collect(leaves: Tensors, given: Arrays) -> dict[str, Array]:
    """None counts as zero."""
    found = {}
    for name, leaf in leaves.items():
        dense = np.zeros_like(given[name]) if leaf.grad is None else leaf.grad.to_dense().numpy(force=True)
        found[GRADIENT + name] = dense.reshape(given[name].shape).astype(given[name].dtype)
        leaf.grad = None
    return found


def _repeat(total: torch.Tensor, leaves: Tensors, given: Arrays, first: Arrays) -> str | None:
    try:
        total.backward()  # type: ignore[no-untyped-call]
    except Exception:
        # Refusing a second pass gives no wrong gradient.
        return None
    second = _collect(leaves, given)
    with np.errstate(all="ignore"):
        allowed = _REPEAT_TOLERANCE * max(np.abs(values).max() for values in first.values())
        changed = [name for name in first if np.abs(second[name] - first[name]).max() > allowed]
    if not changed:
        return None
    return f"A second backward through the same graph gives another gradient of {changed[0].removeprefix(GRADIENT)}."
