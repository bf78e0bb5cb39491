"""Simulated rounding: torch code runs in float64, and each tensor carries the variance of its rounding error.

Variances are in units of the squared unit roundoff. Errors are never assumed to cancel, so one run allows for other
orders of evaluation, and nothing is left to chance. docs/tolerances.md gives the method.
"""

import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from foldspec.errors import FoldspecError

# A tolerance is this many standard deviations.
SAFETY = 16
# With this, the tolerance of a sum is twice the worst case in which all its terms err the same way.
_SHARED = 4 / SAFETY**2

# These copy, select or order values, and treat variances alike.
_MOVES = "cat clone constant_pad_nd flip gather index index_select repeat roll select_backward slice_backward stack"
_CREATES = "arange empty empty_like eye full full_like new_empty new_full new_ones new_zeros ones ones_like"
_CREATES += " scalar_tensor zeros zeros_like"
# The slope of each function, from its argument and its result.
_SLOPES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "erf": lambda x, _: x.square().neg_().exp_().mul_(2 / math.sqrt(math.pi)),
    "exp": lambda _, result: result,
    "log": lambda x, _: x.reciprocal(),
    "rsqrt": lambda x, result: result / x / 2,
    "sqrt": lambda _, result: 0.5 / result,
}


class Rounding(TorchDispatchMode):
    """`strain` is the largest error, in unit roundoffs, relative to the scale on which a function bends. Once it is
    no longer small, rounding alone decides the results. `reach` is how far from 1 a divisor lay, as a factor."""

    def __init__(self, unit: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.strain, self.reach = 0.0, 1.0
        self._unit = unit
        # By storage, so that views need no rule.
        self._variances: WeakKeyDictionary[torch.UntypedStorage, Tensor] = WeakKeyDictionary()
        # How many terms each element of a matrix product had.
        self._terms: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise torch imports its compiler, which takes longer than a whole run.
        return False

    def variance(self, x: object) -> Tensor | None:
        """None for a value that nothing has rounded."""
        held = self._variances.get(x.untyped_storage()) if isinstance(x, Tensor) else None
        return None if held is None else held.as_strided(x.shape, x.stride(), x.storage_offset())  # type: ignore[attr-defined]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if name in ("add_", "sub_", "mul_", "div_"):
            # The rules need the operand as it was.
            result = self.__torch_dispatch__(getattr(torch.ops.aten, name[:-1]).Tensor, types, args, kwargs)
            self._overwrite(args[0], result)
            return args[0]
        result = op(*args, **kwargs)
        if op.is_view or name in _EXACT:
            return result
        if not isinstance(result, Tensor) or not result.is_floating_point():
            return result
        if name not in _RULES:
            raise FoldspecError(f"the reference uses {name}, whose rounding foldspec cannot bound")
        variance = _RULES[name](self, op, result, *args, **kwargs)
        if variance is not None:
            if variance.stride() != result.stride() or variance.shape != result.shape or variance.storage_offset():
                variance = torch.empty_like(result).copy_(variance)
            self._variances[result.untyped_storage()] = variance
        return result

    def _overwrite(self, target: Tensor, result: Tensor) -> None:
        target.copy_(result)
        if result.is_floating_point():
            storage = target.untyped_storage()
            # A new tensor, since rules that change nothing share one variance between storages.
            held = self._variances.get(storage)
            whole = target.new_zeros(storage.nbytes() // target.itemsize)
            self._variances[storage] = whole if held is None else whole.copy_(held.as_strided(whole.shape, (1,), 0))
            self.variance(target).copy_(self.variance(result))  # type: ignore[union-attr, arg-type]

    def _or_zeros(self, x: Any) -> Any:
        if isinstance(x, list | tuple):
            return [self._or_zeros(each) for each in x]
        if not isinstance(x, Tensor) or not x.is_floating_point():
            return 0.0 if isinstance(x, float) else x
        variance = self.variance(x)
        return x.new_zeros(()).expand(x.shape) if variance is None else variance

    def _as_rounded(self, x: Any) -> Any:
        """In another order of summation, even an exact term is rounded at its own size."""
        variance = self.variance(x)
        return x * x if variance is None else variance

    def _bends(self, variance: Tensor | None, scale: Tensor) -> None:
        if variance is not None and variance.numel():
            self.strain = max(self.strain, math.sqrt((variance / scale / scale).nan_to_num_(0).max().item()))

    def _moved(self, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
        operands = (each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg]))
        if all(self.variance(each) is None for each in operands):
            return None
        moved: Tensor = op(*self._or_zeros(args), **kwargs)
        return moved

    def _unchanged(self, op: Any, result: Tensor, x: Tensor, **_: Any) -> Tensor | None:
        return self.variance(x)

    def _added(self, op: Any, result: Tensor, a: Any, b: Any, alpha: float = 1) -> Tensor:
        variance: Tensor = result.square().add_(self._as_rounded(a)).add_(self._as_rounded(b), alpha=alpha**2)
        # A fused kernel begins its running sum with the bias, and then rounds at that size with every term.
        for product, bias in ((a, b), (b, a)):
            if isinstance(product, Tensor) and (terms := self._terms.get(product.untyped_storage())):
                variance.add_(bias * bias, alpha=terms)
        return variance

    def _multiplied(self, op: Any, result: Tensor, a: Any, b: Any) -> Tensor:
        variance = result.square()
        for factor, other in ((a, b), (b, a)):
            if (own := self.variance(factor)) is not None:
                variance.addcmul_(own, other * other) if isinstance(other, Tensor) else variance.add_(
                    own, alpha=other**2
                )
        return variance

    def _divided(self, op: Any, result: Tensor, a: Any, b: Any) -> Tensor:
        variance, above, below = result.square(), self.variance(a), self.variance(b)
        if below is not None:
            self._bends(below, b)
            least, most = b.abs().aminmax() if b.numel() else (1, 1)
            self.reach = max(self.reach, float(most), float(1 / least))
            variance.mul_((below / b / b).add_(1))
        if above is not None:
            variance.addcdiv_(above, b * b) if isinstance(b, Tensor) else variance.add_(above, alpha=b**-2)
        return variance

    def _powered(self, op: Any, result: Tensor, x: Tensor, exponent: float) -> Tensor | None:
        variance = self.variance(x)
        if variance is None or exponent == 1:
            return result.square() if variance is None else variance
        if exponent < 2:
            self._bends(variance, x)
        # At zero a square has no slope, and yet its argument's error shows.
        squares = x.square().add_(variance, alpha=(SAFETY * self._unit) ** 2).pow_(exponent - 1)
        return result.square().addcmul_(squares, variance, value=exponent**2)

    def _applied(self, op: Any, result: Tensor, x: Tensor) -> Tensor:
        name, variance = op.overloadpacket.__name__, self._as_rounded(x)
        if name != "erf":
            # Far to the left, exp is too small for its error to matter.
            self._bends(variance, x.clamp(max=0).sub_(2).div_(2) if name == "exp" else x)
        # Libraries compute these functions to about two roundoffs.
        return (_SLOPES[name](x, result).square().mul_(variance)).addcmul_(result, result, value=4)

    def _largest(self, op: Any, result: Tensor, x: Tensor, dim: Any = (), keepdim: bool = False) -> Tensor | None:
        variance = self.variance(x)
        if variance is None:
            return None
        return (variance * (x == (result if keepdim else op(x, dim, True)))).amax(dim, keepdim)

    def _summed(self, op: Any, result: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        terms = x.numel() // max(result.numel(), 1)
        # A running sum of like terms drifts in proportion to its length.
        own: Tensor = op(x.abs(), *args, **kwargs).mul_(math.sqrt(terms) + terms / SAFETY).square_()
        if (variance := self.variance(x)) is not None:
            weight = (1 + _SHARED * terms) / (max(terms, 1) if op.overloadpacket.__name__ == "mean" else 1)
            own.add_(op(variance, *args, **kwargs), alpha=weight)
        return own

    def _contracted(self, op: Any, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
        terms = self._terms[result.untyped_storage()] = a.shape[-1]
        # Terms of mixed sign keep a running sum far below the sum of their sizes, unless they come sorted.
        left, right = a.abs(), b.abs()
        own: Tensor = op(left, right).mul_(terms**0.25)
        own.add_(result.abs(), alpha=math.sqrt(terms) - terms**0.25 + terms / SAFETY).square_()
        if (variance := self.variance(a)) is not None:
            own.add_(op(variance, right.square_()), alpha=1 + _SHARED * terms)
        if (variance := self.variance(b)) is not None:
            own.add_(op(left.square_(), variance), alpha=1 + _SHARED * terms)
        return own

    def _accumulated(self, op: Any, result: Tensor, base: Tensor, *args: Any) -> Tensor | None:
        if op.overloadpacket.__name__ == "index_put" and args[2:] != (True,):
            return self._moved(op, result, base, *args)

        def total(change: Callable[[Any], Tensor]) -> Tensor:
            changed = (change(each) if isinstance(each, Tensor) and each.is_floating_point() else each for each in args)
            summed: Tensor = op(change(base), *changed)
            return summed

        terms = total(lambda x: (x != 0).to(x.dtype))
        own = total(torch.abs).mul_(terms.sqrt().add_(terms, alpha=1 / SAFETY)).square_()
        return own.addcmul_(total(self._or_zeros), terms.mul_(_SHARED).add_(1))


_EXACT = frozenset([*_CREATES.split(), "_unsafe_view"])
_Rule = Callable[..., Tensor | None]
_OPERATIONS: list[tuple[str, _Rule]] = [
    (f"{_MOVES} masked_fill where", Rounding._moved),
    ("_to_copy abs neg", Rounding._unchanged),
    ("add rsub sub", Rounding._added),
    (" ".join(_SLOPES), Rounding._applied),
    ("amax amin", Rounding._largest),
    ("mean sum", Rounding._summed),
    ("bmm mm", Rounding._contracted),
    ("index_add index_put scatter_add", Rounding._accumulated),
    ("div", Rounding._divided),
    ("mul", Rounding._multiplied),
    ("pow", Rounding._powered),
]
_RULES = {name: rule for names, rule in _OPERATIONS for name in names.split()}
