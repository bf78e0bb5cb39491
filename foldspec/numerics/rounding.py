"""Simulated rounding: torch code runs in float64, and each tensor carries the variance of its rounding error.

One run allows for other orders of evaluation, and nothing is left to chance. docs/tolerances.md gives the method.
"""

import math
from collections.abc import Callable, Collection
from copy import copy
from functools import cache
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.precision import FLOAT32, Precision
from foldspec.definition.sketch import FILLER
from foldspec.definition.tensors import tensors_in
from foldspec.definition.torch_private import (
    DispatchMode,
    arguments_of,
    decomposition_table,
    is_composite,
    is_mutable,
    without_function_modes,
)
from foldspec.numerics import arithmetic, decisions, exactness, moves
from foldspec.numerics.error_state import ErrorState, Unbounded, is_short
from foldspec.numerics.measuring import is_interpolation, measured

_EXACT = frozenset(
    [
        "_unsafe_view",
        "empty",
        "empty_like",
        "empty_strided",
        "empty_permuted",
        "eye",
        "isinf",
        "isnan",
        "isneginf",
        "isposinf",
        "new_empty",
        "new_empty_strided",
        "new_ones",
        "new_zeros",
        "ones",
        "ones_like",
        "zero",
        "zeros",
        "zeros_like",
    ]
)
_ORDERINGS = decisions.RANKINGS | decisions.EXTREMES
_COPYING = frozenset([*moves.MOVES, *_ORDERINGS, "_to_copy", "abs", "neg"])
_SINGULAR = frozenset(["div", "exp", "log", "pow", "reciprocal", "rsqrt", "sqrt"])


def _variance(x: Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> Tensor:
    mean = x.mean(dim, keepdim=True)
    return (x - mean).square().sum(dim, keepdim) / (
        x.numel() // mean.numel() - (1 if correction is None else correction)
    )


# torch writes these out as themselves.
_WRITTEN_OUT = {torch.ops.aten.var.correction: _variance}

Handler = Callable[["Rounding", Any, tuple[Any, ...], dict[str, Any]], Any]


class Rounding(DispatchMode):
    """With `follows_exactness`, which costs time, a tie of values that nothing rounded is not ambiguous.

    Ranks are ambiguous wherever one of the `squashing` functions could make ties.
    """

    def __init__(
        self,
        precision: Precision,
        *,
        follows_exactness: bool = False,
        is_lenient: bool = False,
        squashing: Collection[str] = (),
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.errors, self._follows_exactness = ErrorState(precision, is_lenient=is_lenient), follows_exactness
        self._spelled_out: list[Any] = []
        self._squashing = squashing
        self._has_infinities = self.passes_random = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # In backward, a function mode would otherwise see each step of every rule.
        with without_function_modes():
            return _handler(op)(self, op, args, kwargs or {})

    def _passed(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return op(*args, **kwargs)

    def _random(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.passes_random:
            name = op.overloadpacket.__name__.strip("_")
            raise Unbounded(f"the reference is not deterministic: it draws random numbers with {name}")
        return op(*args, **kwargs)

    def _stored_zeros(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """torch's efficient zeros have no storage, by which a variance could be held."""
        return torch.zeros(*args, **kwargs)

    def _composed(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self:
            return op.impl_aten(*args, **kwargs) if op.namespace == "prims" else op.decompose(*args, **kwargs)

    def _as_written_out(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self:
            return decomposition_table[op](*args, **kwargs)

    def _in_place(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The rules need the operand as it was."""
        target, rest = kwargs.get("out", args[0]), {key: value for key, value in kwargs.items() if key != "out"}
        result = self.__torch_dispatch__(_out_of_place(op), (), args, rest)
        if "out" in kwargs and target.shape != result.shape:
            target.resize_(result.shape)
        if result.dtype != target.dtype:
            result = self.__torch_dispatch__(torch.ops.aten._to_copy.default, (), (result,), {"dtype": target.dtype})
        states = [exactness.is_whole(self.errors, each) for each in (target, result) if self._follows_exactness]
        self.errors.overwrite(target, result)
        self.errors.unrounded.pop(target.untyped_storage(), None)
        if states and None not in states:
            self.errors.unrounded[target.untyped_storage()] = all(states)
        return target

    def _computed(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        errors, name, result = self.errors, op.overloadpacket.__name__, op(*args, **kwargs)
        self._has_infinities = self._has_infinities or any(type(x) is float and abs(x) >= FILLER for x in args)
        variances = self._variances(name, op, result, args, kwargs)
        if variances is not None or errors.is_ambiguous:
            results = [result] if isinstance(result, Tensor) else result if isinstance(result, list | tuple) else []
            given = variances if isinstance(variances, list | tuple) else [variances] * len(results)
            for each, variance in zip(results, given, strict=True):
                if each is not None:
                    errors.record(each, self._with_ambiguity(op, each, variance, args, kwargs))
        if errors.scales and name in _COPYING and (scale := max(map(errors.scale, tensors_in(args)), default=0)):
            errors.scales |= {x.untyped_storage(): scale for x in tensors_in(result) if x.is_floating_point()}
        if name in decisions.SQUASHING:
            errors.squashing.add(name)
        errors.has_log |= name == "log"
        if errors.is_lenient and name in ("gather", "index") and result.is_floating_point() and result.numel():
            sizes = result.abs()
            errors.largest_gathered = max(errors.largest_gathered, float(sizes.where(sizes < FILLER, 0).max()))
        if self._follows_exactness:
            exactness.follow(errors, name, result, args)
        return result

    def _variances(self, name: str, op: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        errors, first = self.errors, result[0] if isinstance(result, list | tuple) else result
        if isinstance(result, int | float | None):
            return self._leave_torch(args)
        if is_interpolation(name) or any(x.is_complex() for x in tensors_in([result, args])):
            return measured(errors, op, result, args, kwargs)
        gives_floats = first is None or first.is_floating_point()
        is_summing = "reduce" in kwargs or (name.endswith("index_put") and args[3:4] == (True,))
        if name in moves.MOVES and not is_summing:
            return moves.moved(errors, op, result, *args, **kwargs)
        if name in moves.CONSTANTS:
            return self._constant(op, result, args) if gives_floats else None
        if name in _ORDERINGS and torch.Tag.pointwise not in op.tags:
            if name.startswith("arg") or (name in decisions.RANKINGS and first is not result):
                return self._decided(decisions.ranked, op, result, *args, squashing=self._squashing, **kwargs)
            if name in decisions.EXTREMES:
                return decisions.extreme(errors, op, result, *args, **kwargs)
        if name in decisions.COMPARISONS and _takes_floats(args):
            return self._decided(decisions.compared, op, result, *args)
        is_step = name in decisions.STEPS or kwargs.get("rounding_mode") or (name == "_to_copy" and not gives_floats)
        if is_step and _takes_floats(args):
            return self._decided(decisions.stepped, op, result, *args, **kwargs)
        if not gives_floats:
            return [
                errors.as_ambiguous(decisions.spread(errors, op, each, args, kwargs)) for each in tensors_in(result)
            ]
        if name == "_to_copy":
            return self._converted(result, args[0])
        if kwargs.get("rounding_mode", "") is None:
            kwargs = {}
        if rule := arithmetic.accumulated if is_summing and name != "scatter" else arithmetic.RULES.get(name):
            return self._by_rule(rule, op, result, args, kwargs)
        if op in decomposition_table and op.overloadpacket not in self._spelled_out:
            return self._by_decomposition(op, result, args, kwargs)
        if torch.Tag.pointwise in op.tags and first is result:
            return self._by_rule(arithmetic.perturbed, op, result, args, kwargs)
        return measured(errors, op, result, args, kwargs)

    def _decided(self, rule: arithmetic.Rule, *args: Any, **kwargs: Any) -> Any:
        """It also notes whether code that computes in float32 could decide otherwise."""
        errors = self.errors
        variances = rule(errors, *args, **kwargs)
        if not errors.is_float32 and not errors.differs_in_float32:
            coarse = copy(errors)
            coarse.precision = FLOAT32
            errors.differs_in_float32 = _ambiguous_in(rule(coarse, *args, **kwargs)) > _ambiguous_in(variances)
        return variances

    def _by_rule(
        self, rule: arithmetic.Rule, op: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        errors, name = self.errors, op.overloadpacket.__name__
        is_one = isinstance(result, Tensor)
        widened = tuple(map(self._widened, args)) if is_one and rule not in arithmetic.INDEXED else args
        if not is_one or result.dtype == torch.float64:
            variance = rule(errors, op, result, *widened, **kwargs)
        else:
            variance = self._in_fewer_digits(rule, op, result, args, kwargs)
        if not isinstance(variance, Tensor):
            return variance
        if is_one and rule not in arithmetic.KEEPING:
            errors.computed.add(result.untyped_storage())
            if errors.of_underflow and result.numel():
                sizes = result.abs()
                errors.largest = max(errors.largest, float(sizes.where(sizes < FILLER, 0).max()))
                variance = variance.add(result != 0, alpha=errors.of_underflow)
        may_be_odd = self._has_infinities or name in _SINGULAR or rule is arithmetic.perturbed
        if may_be_odd and not math.isfinite(variance.sum()):
            self._has_infinities = True
            return self._settled(op, result, variance, widened)
        return variance

    def _in_fewer_digits(self, rule: arithmetic.Rule, op: Any, result: Tensor, args: Any, kwargs: Any) -> Tensor | None:
        """The reference itself computes in float32 here, so its own rounding counts for more."""
        errors, coarseness = self.errors, self.errors.coarseness_of(result)
        is_index = rule in arithmetic.INDEXED
        wide = [
            x if is_index and not any(map(torch.is_floating_point, tensors_in(x))) else self._widened(x, coarseness)
            for x in args
        ]
        kwargs = {key: value for key, value in kwargs.items() if key != "dtype"}
        errors.coarseness = coarseness
        variance = rule(errors, op, op(*wide, **kwargs), *wide, **kwargs)
        errors.coarseness = 1.0
        return None if variance is None else variance * coarseness**2

    def _widened(self, x: Any, coarseness: float = 1.0) -> Any:
        if not isinstance(x, Tensor) or (x.dtype == torch.float64 and coarseness == 1):
            return x
        wide, variance = x.to(torch.float64, copy=True), self.errors.variance(x)
        self.errors.record(wide, None if variance is None else variance / coarseness**2)
        if scale := self.errors.scale(x):
            self.errors.scales[wide.untyped_storage()] = scale
        return wide

    def _converted(self, result: Tensor, x: Tensor) -> Tensor | None:
        variance, coarseness = self.errors.variance(x), self.errors.coarseness_of(result)
        if x.dtype == torch.bool or (x.is_floating_point() and coarseness == 1) or not x.numel():
            return variance
        wide = x.double()
        is_kept = is_short(wide) if x.is_floating_point() else wide.abs() < 1 / (self.errors.unit * coarseness)
        if is_kept.all():
            return variance
        return (wide * coarseness).square_().masked_fill_(is_kept, 0).add_(self.errors.variance_or_zeros(x))

    def _constant(self, op: Any, result: Tensor, args: tuple[Any, ...]) -> Tensor | None:
        if result.numel() == 1 and not result:
            return None
        self._has_infinities = self._has_infinities or bool((result.abs() >= FILLER).any())
        variance = moves.constant(self.errors, op, result)
        if variance is not None and any(self.errors.variance(each) is not None for each in tensors_in(args[:2])):
            variance = variance + sum(self.errors.variance_or_zeros(x) for x in tensors_in(args[:2]) if not x.dim())
        return None if variance is None else variance * self.errors.coarseness_of(result) ** 2

    def _by_decomposition(self, op: Any, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A fused kernel gets the variance of its formula written out, which is what a solution may compute."""
        errors = self.errors
        self._spelled_out.append(op.overloadpacket)
        was_fused = errors.is_in_fused_operation
        # torch writes even a plain function out, as itself.
        errors.is_in_fused_operation = was_fused or op.overloadpacket.__name__ not in ("log1p", "expm1")
        try:
            with self:
                write_out: Callable[..., Any] = _WRITTEN_OUT.get(op, decomposition_table[op])
                written = write_out(*args, **kwargs)
        finally:
            self._spelled_out.pop()
            errors.is_in_fused_operation = was_fused
        if written is NotImplemented:
            return measured(errors, op, result, args, kwargs)
        pairs = zip(*([each] if isinstance(each, Tensor) else each for each in (result, written)), strict=True)
        found = []
        for own, spelled in pairs:
            fits = own is not None and spelled is not None and own.numel() == spelled.numel()
            variance = errors.variance(spelled) if fits else None
            found.append(None if variance is None else variance.reshape(own.shape))
            if fits and spelled.untyped_storage() in errors.unrounded:
                errors.unrounded[own.untyped_storage()] = errors.unrounded[spelled.untyped_storage()]
        return found

    def _settled(self, op: Any, result: Tensor, variance: Tensor, args: tuple[Any, ...]) -> Tensor:
        """What comes of an infinity or an exact zero is exact. Any other error without a bound is ambiguous."""
        errors, is_odd = self.errors, ~variance.isfinite()
        if torch.Tag.pointwise in op.tags:
            is_exact = torch.tensor(any(type(x) is float and not 0 < abs(x) < FILLER for x in args))
            for x in tensors_in(args):
                is_exact = is_exact | ~(x.abs() < FILLER) | ((x == 0) & (errors.variance_or_zeros(x) == 0))
            if (inherited := decisions.spread(errors, op, result, args, {})) is not None:
                is_exact = is_exact & ~inherited
        else:
            is_exact = ~(result.abs() < FILLER)
        errors.is_ambiguous |= bool((is_odd & ~is_exact).any())
        return variance.masked_fill(is_odd, math.nan).masked_fill_(is_odd & is_exact, 0)

    def _with_ambiguity(
        self, op: Any, result: Tensor, variance: Tensor | None, args: Any, kwargs: Any
    ) -> Tensor | None:
        if not self.errors.is_ambiguous or op.overloadpacket.__name__ not in (*moves.MOVES, "scatter_add", "index_add"):
            return variance
        ambiguity = self.errors.as_ambiguous(moves.misplaced(self.errors, op, result, args, kwargs))
        return variance if ambiguity is None else ambiguity if variance is None else ambiguity + variance

    def _leave_torch(self, args: tuple[Any, ...]) -> None:
        for x in tensors_in(args):
            if self.errors.ambiguous(x) is not None:
                self.errors.conditioning = math.inf
            elif (
                x.numel() == 1
                and (variance := self.errors.variance(x)) is not None
                and variance.any()
                and not self.errors.unrounded.get(x.untyped_storage())
                and not self._spelled_out
            ):
                raise Unbounded("the reference makes a Python number of a computed float; keep it a tensor")


@cache
def _out_of_place(op: Any) -> Any:
    def types(each: Any) -> list[str]:
        return [str(argument.type) for argument in arguments_of(each) if argument.name != "out"]

    name = op.overloadpacket.__name__
    packet = getattr(torch.ops.aten, name.removesuffix("_") if name[:2] != "__" else f"__{name[3:]}", None)
    for each in (getattr(packet, overload) for overload in packet.overloads()) if packet else ():
        if types(each) == types(op) and not is_mutable(each):
            return each
    raise Unbounded(
        f"the reference uses {name}, whose writes foldspec cannot follow. Use its form that returns a tensor"
    )


def _ambiguous_in(variances: Any) -> int:
    return sum(int(each.isnan().sum()) for each in tensors_in(variances))


def _takes_floats(args: tuple[Any, ...]) -> bool:
    return any(x.is_floating_point() if isinstance(x, Tensor) else type(x) is float for x in args)


@cache
def _handler(op: Any) -> Handler:
    name = op.overloadpacket.__name__
    if torch.Tag.nondeterministic_seeded in op.tags and "attention" not in name:
        return Rounding._random
    # These update their statistics, which must happen once.
    if "native_batch_norm" in name and "backward" not in name:
        return Rounding._as_written_out
    if name == "_efficientzerotensor":
        return Rounding._stored_zeros
    if op.namespace == "prims" or is_composite(op):
        return Rounding._composed
    if name in _EXACT or torch.Tag.inplace_view in op.tags or (op.is_view and name != "lift_fresh"):
        return Rounding._passed
    return Rounding._in_place if is_mutable(op) else Rounding._computed
