"""What is known of the rounding error in each tensor of one run of a reference."""

import math
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor

from foldspec.definition.case import SAFETY
from foldspec.definition.precision import FLOAT32, Precision
from foldspec.definition.sketch import FILLER
from foldspec.definition.torch_private import arguments_of
from foldspec.support.errors import FoldspecError

# Multiples of 1 / _GRID below _SHORT have so few digits that float32 adds and multiplies them without rounding.
_GRID, _SHORT = 1024, 4096
# A condition number, far below that at which a case is ill-conditioned in float32.
_SLIGHT = 1e5
# Of its input's scale, at which an element counts as rounded at the least.
_LEAST_SHARE = 0.5

Storage = torch.UntypedStorage


class Unbounded(FoldspecError):
    """The reference does something whose rounding cannot be bounded."""


class ErrorState:
    """Variances are in units of the squared unit roundoff. NaN marks an element that is *ambiguous*: rounding alone
    could flip it, or something that it depends on. An integer or bool has no other variance.

    `conditioning` is the largest error, in unit roundoffs, relative to the scale on which a function bends. Once it
    is no longer small, rounding alone decides the results. `divisors` are the least and the largest of those.
    `coarseness` is the roundoff of the operation at hand, as a multiple of the case's. `squashing` names the
    functions seen that take values which are far apart to the same float. One that `is_lenient` knows their tails
    only to the roundoff of 1, as formulas such as 1 - sigmoid(x) do.
    """

    def __init__(self, precision: Precision, *, is_lenient: bool = False) -> None:
        self.precision, self.coarseness, self.is_lenient = precision, 1.0, is_lenient
        self.conditioning, self.divisors = 0.0, (1.0, 1.0)
        # Where the range is short: the largest value on the way, and the variance that underflow adds to each.
        self.largest, self.of_underflow = 0.0, precision.least_normal**2
        self.is_ambiguous = self.has_ties = self.was_coarse = self.is_in_fused_operation = False
        self.differs_in_float32, self.largest_ranked, self.squashing = False, 0.0, set[str]()
        # The largest value taken by an index, such as a label's logit.
        self.largest_gathered, self.has_log = 0.0, False
        # 1 - t for each option t. An option is an input too, whose rounding is large beside this.
        self.complements: set[float] = set()
        # All by storage, so that views need no rule.
        self._variances: WeakKeyDictionary[Storage, Tensor] = WeakKeyDictionary()
        # For inputs and their copies: the ordinary size of that input, or its median if that is more.
        self.scales: WeakKeyDictionary[Storage, float] = WeakKeyDictionary()
        # Results of arithmetic, in which no element is a mere copy.
        self.computed: WeakSet[Storage] = WeakSet()
        # For a result of exp, the variance of its argument; and which sums hold such a result.
        self.exponents: WeakKeyDictionary[Storage, Tensor] = WeakKeyDictionary()
        self.sums_with_exp: WeakSet[Storage] = WeakSet()
        # How many terms each element of a matrix product had.
        self.terms: WeakKeyDictionary[Storage, int] = WeakKeyDictionary()
        # For a difference of points, the sum of their squares.
        self.squares: WeakKeyDictionary[Storage, Tensor] = WeakKeyDictionary()
        # Maxima and the like, which are copies of elements of another tensor.
        self.picked: WeakSet[Storage] = WeakSet()
        # Where an element that is short is also exact; True if every element is.
        self.unrounded: WeakKeyDictionary[Storage, bool] = WeakKeyDictionary()

    def variance(self, x: object) -> Tensor | None:
        """None for a value that nothing has rounded. That of a complex one has a last axis for its two parts."""
        return seen_as(self._variances.get(x.untyped_storage()), as_real(x)) if isinstance(x, Tensor) else None

    def variance_or_zeros(self, x: Tensor) -> Tensor:
        variance = self.variance(x)
        return torch.zeros((), dtype=torch.float64).expand(as_real(x).shape) if variance is None else variance

    def as_rounded(self, x: Any) -> Any:
        """The variance of an operand. A backward stable result is exact for inputs that were each rounded once.

        A small element counts as rounded at its input's scale, since a formula may add it to something of that size.
        """
        variance = self.variance(x)
        if not isinstance(x, Tensor):
            return x * x + (x in self.complements)
        if variance is not None and x.untyped_storage() in self.computed:
            return variance
        own = x * x
        if scale := self.scale(x):
            own.add_(x != 0, alpha=(_LEAST_SHARE * scale) ** 2)
        return own if variance is None else torch.where(variance == 0, own, variance)

    def as_factor(self, x: Any) -> Any:
        """As `as_rounded`, but None where a product's own rounding covers it."""
        is_input = self.scale(x) if isinstance(x, Tensor) else x in self.complements
        return self.as_rounded(x) if is_input else self.variance(x)

    def scale(self, x: object) -> float:
        return self.scales.get(x.untyped_storage(), 0.0) if isinstance(x, Tensor) and self.scales else 0.0

    def squared(self, x: Tensor, variance: Tensor | None) -> Tensor:
        """The square of the most that a solution may have in its place. Errors of two zeros show in their product."""
        return x.square() if variance is None else x.square().add_(variance, alpha=self.step**2)

    @property
    def unit(self) -> float:
        return self.precision.unit

    @property
    def is_float32(self) -> bool:
        return self.precision.held_as == FLOAT32.name

    def of_a_sum(self, running: Tensor, result: Tensor) -> Tensor:
        """From the variance of a running sum that rounds as each result does. In a low precision, only its end does."""
        share = self.precision.accumulation / self.unit
        return running.mul_(share**2).addcmul_(result, result) if share < 1 else running

    @property
    def step(self) -> float:
        """The tolerance of a variance of 1."""
        return SAFETY * self.unit * self.coarseness

    def coarseness_of(self, result: Tensor) -> float:
        if result.dtype in (torch.float64, torch.complex128):
            return 1.0
        coarseness = max(torch.finfo(result.dtype).eps / 2 / self.unit, 1.0)
        self.was_coarse |= coarseness > 1
        return coarseness

    def record(self, result: Tensor, variance: Tensor | None) -> None:
        if variance is not None:
            self._variances[result.untyped_storage()] = laid_out_as(as_real(result), variance)

    def allow_for_shift(self, cotangent: Tensor) -> None:
        """A solution may shift logits by the label's, and then rounds each probability at the size of that."""
        if self.largest_gathered and self.has_log and "exp" in self.squashing:
            self.record(cotangent, (cotangent * self.largest_gathered).square_())

    def widen(self, x: Tensor, more: Tensor) -> None:
        """`more` is laid out as what is held for the whole of x's storage."""
        whole = (x.untyped_storage().nbytes() // x.itemsize,), (1,), 0
        held = self._variances[x.untyped_storage()]
        self._variances[x.untyped_storage()] = held.as_strided(*whole) + more.as_strided(*whole)

    def overwrite(self, target: Tensor, source: Tensor) -> None:
        storage, new = target.untyped_storage(), self.variance(source)
        held = self._variances.get(storage)
        target.copy_(source)
        target = as_real(target)
        self.terms.pop(storage, None)
        self.squares.pop(storage, None)
        self.exponents.pop(storage, None)
        self.computed.discard(storage)
        if scale := self.scale(source):
            self.scales[storage] = scale
        if held is not None or new is not None:
            # A new tensor, since rules that change nothing share one variance between storages.
            whole = torch.zeros(storage.nbytes() // target.itemsize, dtype=torch.float64)
            self._variances[storage] = whole if held is None else whole.copy_(held.as_strided(whole.shape, (1,), 0))
            whole.as_strided(target.shape, target.stride(), target.storage_offset()).copy_(
                self.variance_or_zeros(source)
            )

    def bends(self, variance: Tensor | None, scale: Tensor) -> None:
        if variance is not None and variance.numel():
            conditioning = math.sqrt((variance / scale / scale).nan_to_num_(0).max().item())
            self.conditioning = max(self.conditioning, self.coarseness * conditioning)

    def is_slight(self, variance: Tensor) -> bool:
        """Whether a function that bends on the scale of 1 stays well-conditioned, which is quick to see."""
        slight = 0 if self.precision.is_low else _SLIGHT
        return bool(variance.numel()) and self.coarseness * math.sqrt(variance.max()) < slight

    def margin(self, x: Any) -> Tensor | float:
        """How far from x a right solution's value may lie. It is 0 where nothing was rounded, in any order."""
        if not isinstance(x, Tensor):
            return self.step * math.sqrt(variance_of_constant(x))
        variance, is_whole = self.variance(x), self.unrounded.get(x.untyped_storage())
        if variance is None or not x.is_floating_point() or (is_whole and not self.is_ambiguous):
            return 0.0
        margin = variance.sqrt().mul_(self.step)
        return margin if is_whole is None else margin.masked_fill_((is_short(x) | is_whole) & ~margin.isnan(), 0)

    def resolution(self, x: Any) -> Tensor | float:
        """How near two inputs may lie before a function of them, such as a softmax, can round them to one float."""
        return self.as_rounded(x).sqrt().mul_(self.step / SAFETY * 4) if self.scale(x) else 0.0

    def ambiguous(self, x: object) -> Tensor | None:
        variance = self.variance(x) if self.is_ambiguous else None
        return None if variance is None or not (found := variance.isnan()).any() else found

    def as_ambiguous(self, where: Tensor | None) -> Tensor | None:
        """The variance of a discrete result that is ambiguous there."""
        if where is None or not where.any():
            return None
        self.is_ambiguous = True
        return torch.zeros(where.shape, dtype=torch.float64).masked_fill_(where, math.nan)


def as_real(x: Tensor) -> Tensor:
    return torch.view_as_real(x.conj() if x.is_conj() else x) if x.is_complex() else x


def seen_as(held: Tensor | None, x: Tensor) -> Tensor | None:
    """What is held for a storage, through the view x of that storage."""
    if held is None or _lie_alike(held, x):
        return held
    return held.as_strided(x.shape, x.stride(), x.storage_offset())


def _lie_alike(a: Tensor, b: Tensor) -> bool:
    return a.stride() == b.stride() and a.shape == b.shape and a.storage_offset() == b.storage_offset()


def laid_out_as(result: Tensor, values: Tensor) -> Tensor:
    if _lie_alike(values, result):
        return values
    whole = torch.empty(result.untyped_storage().nbytes() // result.itemsize, dtype=torch.float64)
    whole.as_strided(result.shape, result.stride(), result.storage_offset()).copy_(values)
    return whole


def is_short(x: Tensor) -> Tensor:
    return ((x * _GRID).frac_() == 0).logical_and_(x.abs() < _SHORT).logical_or_(x.abs() >= FILLER)


def variance_of_constant(x: object) -> float:
    """0.1 is another number in each dtype, and 0.5 is not."""
    is_exact = not isinstance(x, float) or not abs(x) < FILLER or (abs(x) < _SHORT and (x * _GRID).is_integer())
    return 0.0 if is_exact else x * x  # type: ignore[operator]


def named_arguments(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    schema = arguments_of(op)
    defaults = {each.name: each.default_value for each in schema if each.has_default_value()}
    return defaults | {each.name: value for each, value in zip(schema, args, strict=False)} | kwargs
