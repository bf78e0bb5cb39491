"""How an author declares a tensor. `shape` lists its axes with spaces between, as in "B N 2*D" or "... C"."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from foldspec.definition.axes import names_in
from foldspec.definition.signature import ELLIPSIS, Field
from foldspec.definition.sources import source_of_map
from foldspec.support.errors import FoldspecError

_MOST_AXES = 6
# Sums and differences of two such ids fit int32.
_MOST_IN_INT32 = 2**30 - 1


def Float(
    shape: str,
    meaning: str = "",
    *,
    scale: float = 1.0,
    low: float | None = None,
    high: float | None = None,
    grad: bool = True,
    through: Callable[[Any], Any] | None = None,
) -> Field:
    """Finite floats in [low, high], ordinarily about `scale` in size. Without `grad`, no gradient is asked for.

    The function gets them after the map `through`, which keeps their shape. Gradients are judged before it.
    """
    if not scale > 0 or (low is not None and high is not None and not low < high):
        raise FoldspecError(f"Float({shape!r}): scale must be positive, and low must be below high")
    field = Field("", "float", _axes(shape), meaning, differentiable=grad, low=low, high=high, scale=scale)
    return replace(field, through=source_of_map(through)) if through else field


def Complex(shape: str, meaning: str = "", *, scale: float = 1.0, grad: bool = True) -> Field:
    """complex64 beside float32, and complex128 beside float64."""
    return replace(Float(f"{shape} 2", meaning, scale=scale, grad=grad), passed_as="complex")


def Unit(shape: str, meaning: str = "", *, grad: bool = True) -> Field:
    """Vectors of length 1, along the last axis."""
    from foldspec.definition.constraints import unit

    return replace(Float(shape, meaning, grad=grad, through=unit), constraint="has length 1 along its last axis")


def Probabilities(shape: str, meaning: str = "", *, grad: bool = True) -> Field:
    """They sum to 1 along the last axis, and some may be 0."""
    from foldspec.definition.constraints import probabilities

    field = Float(shape, meaning, low=0, grad=grad, through=probabilities)
    return replace(field, constraint="is at least 0, and sums to 1 along its last axis")


def Rotation(shape: str, meaning: str = "", *, grad: bool = True) -> Field:
    """Proper rotation matrices. The last two axes, 3 3, may be left out of `shape`."""
    from foldspec.definition.constraints import rotation

    whole = shape if _axes(shape)[-2:] == ("3", "3") else f"{shape} 3 3"
    return replace(Float(whole, meaning, grad=grad, through=rotation), constraint="holds proper rotation matrices")


def Mask(shape: str, meaning: str = "", *, dtype: object = bool) -> Field:
    """Bools, of which True takes part. With `dtype=float`, 1 and 0 in the dtype of the other floats."""
    is_float = _one_of(dtype, "Mask", "bool", "float", "float32") != "bool"
    return Field("", "bool", _axes(shape), meaning, passed_as="float" if is_float else "")


def Index(
    shape: str, meaning: str = "", *, below: str | int | None = None, low: int | None = None, dtype: object = "int64"
) -> Field:
    """int64 or int32 in [low, below). With `below`, `low` is 0 unless given. With neither, any ids."""
    field = Field("", "int", _axes(shape), meaning, low=low)
    if below is not None:
        names_in(str(below))
        field = replace(field, low=low or 0, below=str(below))
    if _one_of(dtype, "Index", "int64", "int32", "int") != "int32":
        return field
    least = -_MOST_IN_INT32 if field.low is None else field.low
    return replace(field, passed_as="int32", low=least, high=None if field.below else _MOST_IN_INT32)


def _one_of(dtype: object, field: str, *names: str) -> str:
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in names:
        raise FoldspecError(f"the dtype of {field} is {names[0]} or {names[1]}, and not {name:.40}")
    return name


def _axes(shape: str) -> tuple[str, ...]:
    if not isinstance(shape, str) or any("," in axis and "(" not in axis for axis in shape.split()):
        raise FoldspecError(f'a shape is text with spaces between its axes, such as "B N 3", and not {shape!r}')
    axes = tuple(ELLIPSIS if axis in ("...", "…") else axis for axis in shape.split())
    if len(axes) > _MOST_AXES:
        raise FoldspecError(f"the shape {shape!r} has more than {_MOST_AXES} axes")
    for axis in axes:
        names_in(axis)
    return axes
