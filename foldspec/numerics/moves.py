"""Operations that copy or select values, and so treat variances alike; and those that make constants."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.tensors import tensors_in
from foldspec.definition.torch_private import arguments_of
from foldspec.numerics.error_state import ErrorState, is_short, named_arguments, variance_of_constant

_READING = "embedding gather index _unsafe_index index_select masked_select take"
_WRITING = "index_copy index_fill index_put _unsafe_index_put masked_scatter scatter"
MOVES = frozenset(
    f"""{_READING} {_WRITING} cat clone constant_pad_nd copy diag_embed diagonal_backward diagonal_scatter fill flip
    masked_fill masked_scatter_backward reflection_pad1d reflection_pad2d repeat replication_pad1d replication_pad2d
    roll select_backward select_scatter slice_backward slice_scatter stack tril triu where""".split()
)
CONSTANTS = frozenset(
    ["arange", "full", "full_like", "lift_fresh", "linspace", "logspace", "new_full", "scalar_tensor"]
)
_SELECTORS = ("condition", "index", "indices", "mask")


def moved(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    roles, is_float = _roles(op), result.is_floating_point()
    given = dict(zip(roles, args, strict=False)) | kwargs
    data = [each for name in given if roles[name] == "data" for each in tensors_in(given[name])]
    constants = [variance_of_constant(given[name]) for name in given if roles[name] == "number" and is_float]
    if not any(constants) and all(errors.variance(each) is None for each in data):
        return None

    def variance(name: str, value: Any) -> Any:
        if roles[name] == "data" and value is not None:
            return (
                [variance(name, each) for each in value]
                if isinstance(value, list | tuple)
                else errors.variance_or_zeros(value)
            )
        return variance_of_constant(value) if roles[name] == "number" else value

    found: Tensor = op(*map(variance, roles, args), **{name: variance(name, value) for name, value in kwargs.items()})
    return found


def misplaced(
    errors: ErrorState, op: Any, result: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Tensor | None:
    """The elements of the result that depend on an index or a mask which is ambiguous."""
    given, name = named_arguments(op, args, kwargs), op.overloadpacket.__name__
    selectors = [each for key in _SELECTORS for each in tensors_in(given.get(key, ()))]
    masks = [each for each in map(errors.ambiguous, selectors) if each is not None]
    if not masks:
        return None
    if name in ("where", "masked_fill", "gather", "take"):
        return masks[0].expand(result.shape)
    if (
        name.startswith("scatter")
        and (lines := masks[0].any(given["dim"], keepdim=True)).numel() * result.shape[given["dim"]] == result.numel()
    ):
        return lines.expand(result.shape)
    if name in _READING.split() and any(each.dtype == torch.bool for each in selectors):
        # Even the shape is ambiguous.
        errors.conditioning = math.inf
    elif name in _READING.split():
        # In a tensor of distinct values, index 1 in place of 0 shows where it leads.
        marks = torch.arange(args[0].numel(), dtype=torch.float64).reshape(args[0].shape)

        def read(shows_ambiguity: bool) -> Any:
            def index(x: Any) -> Any:
                if isinstance(x, list | tuple):
                    return [index(each) for each in x]
                ambiguity = errors.ambiguous(x) if shows_ambiguity else None
                return (
                    (torch.zeros_like(x) if ambiguity is None else ambiguity.to(x.dtype))
                    if isinstance(x, Tensor)
                    else x
                )

            return op(marks, *map(index, args[1:]), **kwargs)

        try:
            return torch.ne(read(True), read(False))
        except (IndexError, RuntimeError):
            # An axis of one position has no index 1.
            pass
    return torch.ones_like(result, dtype=torch.bool)


def constant(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    if not result.numel() or (short := is_short(result.double())).all():
        return None
    name, squares = op.overloadpacket.__name__, result.double().square()
    # Each step is computed from an end, and its error is of that size.
    return squares.add_(squares.max(), alpha=4) if name in ("arange", "linspace") else squares.masked_fill_(short, 0)


@cache
def _roles(op: Any) -> dict[str, str]:
    def role(argument: Any) -> str:
        kind = str(argument.type)
        return "data" if "Tensor" in kind and argument.name not in _SELECTORS else kind

    return {argument.name: role(argument) for argument in arguments_of(op)}
