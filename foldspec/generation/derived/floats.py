"""Kinds of float input, each aimed at a different way of losing accuracy, a term or a tie."""

from collections.abc import Callable

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Array
from foldspec.definition.generator import Factor, Rng, constants
from foldspec.definition.packing import Cycle, Packed, unpacked
from foldspec.definition.precision import FLOAT32
from foldspec.definition.signature import Field, Signature
from foldspec.definition.values import normal

VALUES, CHOSEN = "float values", "floats chosen"
# From ordinary values and the case's dtype.
Kind = Callable[[Rng, Array, str], Array]


def _times(*factors: float) -> st.SearchStrategy[Kind]:
    return st.sampled_from(factors).map(lambda factor: lambda rng, values, dtype: values * factor)


def _far(rng: Rng, dtype: str) -> float:
    """Past each number that code takes for infinity, as far as the dtype leaves any digits."""
    return float(rng.choice([200, 3e4] if dtype == FLOAT32.name else [3e10, 3e11]))


def _rows(rng: Rng, values: Array) -> tuple[int, Array]:
    """An axis, mostly not the last, and a number in [0, 1) for each of its positions."""
    axis = int(rng.integers(max(values.ndim - 1, 1))) if rng.integers(3) else values.ndim - 1
    return axis, rng.random([size if each == axis else 1 for each, size in enumerate(values.shape)])


def _repeated_rows(rng: Rng, values: Array, dtype: str) -> Array:
    axis = _rows(rng, values)[0]
    return values.take(np.arange(values.shape[axis]) // 2, axis) if values.ndim else values


def _nearly_tied(rng: Rng, values: Array, dtype: str) -> Array:
    """Closer than code takes for equal, and yet further apart than rounding can undo."""
    gap = rng.choice([3e-3, 3e-4] if dtype == FLOAT32.name else [1e-6, 1e-10])
    return np.asarray(np.floor(values * 1e3) % 3 - 1 + gap * values)


def _on_a_line(rng: Rng, values: Array, dtype: str) -> Array:
    """Halves in the first channel alone, so that norms and distances are exact, and can meet a threshold."""
    return np.asarray(np.round(2 * values) / 2 * (_channels(values) == 0))


def _channels(values: Array) -> Array:
    """A vector has one."""
    return np.arange(values.shape[-1]) if values.ndim > 1 else np.array(0)


_KINDS: dict[str, Kind | st.SearchStrategy[Kind]] = {
    "ordinary": lambda rng, values, dtype: values,
    "wide": _times(3, 10),
    "narrow": _times(0.3, 0.03),
    "very wide": _times(40, 300),
    "whole numbers": lambda rng, values, dtype: np.round(values),
    "huge": lambda rng, values, dtype: values * _far(rng, dtype),
    "tiny": _times(1e-4, 1e-7),
    "far above": lambda rng, values, dtype: values + _far(rng, dtype),
    "far below": lambda rng, values, dtype: values - _far(rng, dtype),
    "offset": lambda rng, values, dtype: values + rng.choice([-1, 1]) * (150 if dtype == FLOAT32.name else 1e5),
    "few values": lambda rng, values, dtype: np.floor(values * 1e3) % 5 - 2,
    "nearly tied": _nearly_tied,
    "sparse quarters": lambda rng, values, dtype: np.round(4 * values) / 4 * (rng.random(values.shape) < 0.35),
    "on a line": _on_a_line,
    "widened with zeros": lambda rng, values, dtype: values * (3 * _channels(values) < _channels(values).size),
    "one sign": lambda rng, values, dtype: rng.choice([-1, 1]) * np.abs(values),
    "constant": lambda rng, values, dtype: np.full_like(values, values.flat[0]),
    "repeated rows": _repeated_rows,
    "mixed rows": lambda rng, values, dtype: values * 10 ** (6 * _rows(rng, values)[1] - 3),
}
_BROAD = ("ordinary", "wide", "narrow", "very wide", "whole numbers", "offset", "few values", "nearly tied")
# A reference may overflow on these, which is no fault of its own.
EXTREME = ("wide", "very wide", "huge", "tiny", "far above", "far below", "offset", "mixed rows")


def float_factors(signature: Signature, drawn_by_hand: set[str]) -> list[Factor]:
    """A kind of values, and the inputs that get it. The others are ordinary."""
    names = [each.name for each in signature.inputs if each.kind == "float" and each.name not in drawn_by_hand]
    kinds = {name: kind if isinstance(kind, st.SearchStrategy) else st.just(kind) for name, kind in _KINDS.items()}
    chosen = {"all": names} | {f"{name} alone": [name] for name in names if len(names) > 1}
    axes = {axis for name in names for axis in signature.input[name].axis_names}
    found = [Factor(VALUES, kinds, kinds.keys() - _BROAD, axes=axes), Factor(CHOSEN, constants(chosen), axes=axes)]
    return found if names else []


def floats_for(rng: Rng, field: Field, shape: tuple[int, ...], dtype: str, kind: Kind | None) -> Packed:
    low, high = field.low, field.high
    if low is high is None and kind in (None, _KINDS["ordinary"]):
        drawn = normal(rng, shape, field.scale)
        return drawn._replace(pattern=drawn.pattern.astype(dtype)) if isinstance(drawn, Cycle) else drawn.astype(dtype)
    if low is not None and high is not None:
        ordinary = unpacked(normal(rng, shape, field.ordinary_size)) + (high + low) / 2
        return np.asarray(np.clip(kind(rng, ordinary, dtype) if kind else ordinary, low, high), dtype)
    values = unpacked(normal(rng, shape, field.scale))
    values = kind(rng, values, dtype) if kind else values
    if low is not None or high is not None:
        values = low + np.abs(values) if low is not None else high - np.abs(values)
    return np.asarray(values, dtype)
