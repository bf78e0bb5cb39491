"""How an author declares a tensor. `shape` lists its axes with spaces between, as in "B N 2*D"."""

from foldspec.definition.axes import names_in
from foldspec.definition.signature import Field
from foldspec.support.errors import FoldspecError

_MOST_AXES = 6


def Float(
    shape: str,
    meaning: str = "",
    *,
    scale: float = 1.0,
    low: float | None = None,
    high: float | None = None,
    grad: bool = True,
) -> Field:
    """Finite floats in [low, high], ordinarily about `scale` in size. Without `grad`, no gradient is asked for."""
    if not scale > 0 or (low is not None and high is not None and not low < high):
        raise FoldspecError(f"Float({shape!r}): scale must be positive, and low must be below high")
    return Field("", "float", _axes(shape), meaning, differentiable=grad, low=low, high=high, scale=scale)


def Mask(shape: str, meaning: str = "") -> Field:
    """Bools, of which True takes part."""
    return Field("", "bool", _axes(shape), meaning)


def Index(shape: str, meaning: str = "", *, below: str | int | None = None, low: int | None = None) -> Field:
    """int64 in [low, below). With `below`, `low` is 0 unless given. With neither, any ids."""
    if below is None:
        return Field("", "int", _axes(shape), meaning, low=low)
    names_in(str(below))
    return Field("", "int", _axes(shape), meaning, low=low or 0, below=str(below))


def _axes(shape: str) -> tuple[str, ...]:
    if not isinstance(shape, str) or any("," in axis and "(" not in axis for axis in shape.split()):
        raise FoldspecError(f'a shape is text with spaces between its axes, such as "B N 3", and not {shape!r}')
    if len(shape.split()) > _MOST_AXES:
        raise FoldspecError(f"the shape {shape!r} has more than {_MOST_AXES} axes")
    for axis in shape.split():
        names_in(axis)
    return tuple(shape.split())
