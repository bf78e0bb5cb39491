"""The variance that each arithmetic operation passes on and adds. Errors are never assumed to cancel."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

import torch
from torch import Tensor

from foldspec.definition.case import SAFETY
from foldspec.definition.precision import FLOAT32
from foldspec.definition.sketch import FILLER
from foldspec.definition.tensors import tensors_in
from foldspec.numerics.decisions import SQUASHING
from foldspec.numerics.error_state import (
    ErrorState,
    laid_out_as,
    named_arguments,
    seen_as,
    variance_of_constant,
)
from foldspec.numerics.measuring import measured

Rule = Callable[..., Any]
Change = Callable[[Tensor], Tensor]

# With this, the tolerance of a sum is twice the worst case in which all its terms err the same way.
_SHARED = 4 / SAFETY**2
# The square of a rounding's RMS, as a share of its bound.
_OF_A_ROW = 1 / 6
# Variances: one that float64 can still hold, and that of an error of float32's least normal number.
_LEAST, _LEAST_IN_FLOAT32 = 1e-300, (2.0**-126 / FLOAT32.unit / SAFETY) ** 2
_SHORT_SUM, _PIECES = 128, 7
_PIECE = 2**19
# Past the first, exp(-x) is lost beside 1 even in float64.
_SATURATED, _SOFTPLUS_THRESHOLD = 40, 20
_EXACT_NEAR_ZERO = ("log1p", "expm1")
# The slope of each function, or a bound on it, from its argument and its result.
_SLOPES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cos": lambda x, _: torch.ones_like(x),
    "erf": lambda x, _: x.square().neg_().exp_().mul_(2 / math.sqrt(math.pi)),
    "exp": lambda _, result: result,
    "log": lambda x, _: x.reciprocal(),
    "rsqrt": lambda x, result: result / x / 2,
    "sin": lambda x, _: torch.ones_like(x),
}


def _unchanged(errors: ErrorState, op: Any, result: Tensor, x: Tensor) -> Tensor | None:
    if (squares := seen_as(errors.squares.get(x.untyped_storage()), x)) is not None:
        errors.squares[result.untyped_storage()] = laid_out_as(result, squares)
    return errors.variance(x)


def _added(errors: ErrorState, op: Any, result: Tensor, a: Any, b: Any, alpha: float = 1) -> Tensor:
    # A solution may take exp(x - logsumexp) for exp(x) / (1 + exp(x)), or for 1 minus that. It rounds at the size of x.
    for x in tensors_in([a, b] if errors.exponents else []):
        if (of_exponent := errors.exponents.get(x.untyped_storage())) is not None:
            errors.sums_with_exp.add(result.untyped_storage())
            errors.widen(x, of_exponent)
    variance: Tensor = result.square().add_(errors.as_rounded(a)).add_(errors.as_rounded(b), alpha=alpha**2)
    if abs(alpha) in errors.complements:
        variance.add_(b * b)
    # A fused kernel begins its running sum with the bias, and then rounds at that size with every term.
    # Like terms all round the same way.
    for product, bias in ((a, b), (b, a)):
        if isinstance(product, Tensor) and (terms := errors.terms.get(product.untyped_storage())):
            variance.add_(bias * bias, alpha=terms + (terms / SAFETY) ** 2)
    return variance


def _subtracted(errors: ErrorState, op: Any, result: Tensor, a: Any, b: Any, alpha: float = 1) -> Tensor:
    variance = _added(errors, op, result, a, b, alpha)
    are_points = isinstance(a, Tensor) and isinstance(b, Tensor) and alpha == 1
    is_of_all_pairs = are_points and max(a.numel(), b.numel()) < result.numel()
    if is_of_all_pairs or (
        are_points and (a.untyped_storage() is b.untyped_storage() or errors.variance(a) is errors.variance(b) is None)
    ):
        errors.squares[result.untyped_storage()] = laid_out_as(result, (a * a + b * b).mul_(result != 0))
    return variance


def _of_a_square(errors: ErrorState, x: Tensor, variance: Tensor) -> Tensor:
    """A solution may expand the square of a difference of points, as torch.cdist does."""
    if not errors.is_float32 and x.dim() and (of_x := errors.variance(x)) is not None:
        # Where a whole row is no more than float32's noise, the error of its squares is not in proportion to that.
        errors.differs_in_float32 |= bool(((x * x).sum(-1) < of_x.sum(-1) * FLOAT32.unit**2).any())
    squares = seen_as(errors.squares.get(x.untyped_storage()), x)
    # A point is at exactly 0 from itself.
    return variance if squares is None else variance.addcmul_(squares, squares, value=4).mul_(x != 0)


def _keep_terms(errors: ErrorState, result: Tensor, a: Any, b: Any) -> None:
    """A matrix product that is only scaled may still be fused with the bias that follows."""
    if isinstance(a, Tensor) and not isinstance(b, Tensor) and (terms := errors.terms.get(a.untyped_storage())):
        errors.terms[result.untyped_storage()] = terms


def _multiplied(errors: ErrorState, op: Any, result: Tensor, a: Tensor, b: Any) -> Tensor:
    _keep_terms(errors, result, a, b)
    variance, of_a, of_b = result.square(), errors.as_factor(a), errors.as_factor(b)
    if of_a is not None and isinstance(b, Tensor):
        variance.addcmul_(of_a, errors.squared(b, of_b))
    elif of_a is not None:
        variance.add_(of_a, alpha=b * b)
    if of_b is not None:
        variance.addcmul_(torch.as_tensor(of_b, dtype=torch.float64), a * a)
    return _of_a_square(errors, a, variance) if a is b else variance


def _note_divisors(errors: ErrorState, divisors: Tensor) -> None:
    sizes = divisors.abs()
    least, most = map(float, sizes.aminmax())
    if not 0 < least <= most < math.inf:
        # What is divided by these is masked afterwards, or makes the whole case useless.
        least, most = map(float, sizes.nan_to_num_(1, 1).masked_fill_(sizes == 0, 1).aminmax())
    errors.divisors = min(errors.divisors[0], least), max(errors.divisors[1], most)


def _divided(errors: ErrorState, op: Any, result: Tensor, a: Any, b: Any) -> Tensor:
    _keep_terms(errors, result, a, b)
    variance, above, below = result.square(), *(errors.as_factor(x) if isinstance(x, Tensor) else None for x in (a, b))
    if below is not None and b.numel():
        relative = (below / b).div_(b)
        if not errors.is_slight(relative):
            errors.bends(below, b)
        _note_divisors(errors, b)
        variance.addcmul_(variance, relative)
    if errors.of_underflow and isinstance(b, Tensor):
        # Autograd divides by it twice, and multiplies again after that has underflowed.
        variance.addcmul_(b * (result != 0), b, value=errors.of_underflow)
    if isinstance(b, Tensor) and b.untyped_storage() in errors.sums_with_exp:
        # This is a sigmoid times a factor, which is a itself unless that is the exp.
        is_exp = isinstance(a, Tensor) and a.untyped_storage() in errors.exponents
        variance.add_(1 if is_exp else a * a)
    if above is not None:
        variance.addcdiv_(above, b * b if isinstance(b, Tensor) else above.new_tensor(float(b) * b))
    return variance


def _inverted(errors: ErrorState, op: Any, result: Tensor, x: Tensor) -> Tensor:
    return _divided(errors, op, result, 1.0, x)


def _powered(errors: ErrorState, op: Any, result: Tensor, x: Any, exponent: Any) -> Tensor | None:
    if isinstance(exponent, Tensor):
        # A solution may take exp(exponent * log(x)).
        own = torch.xlogy(result.abs(), result.abs()).square_()
        return perturbed(errors, op, result, x, exponent).add_(own, alpha=4)
    variance = errors.as_rounded(x)
    if exponent in (0, 1):
        return variance if exponent == 1 else result.square()
    if exponent == 0.5:
        return _rooted(errors, op, result, x)
    if exponent < 2:
        errors.bends(variance, x)
    # At zero a square has no slope, and yet its argument's error shows.
    squares = errors.squared(x, variance).pow_(exponent - 1)
    variance = result.square().addcmul_(squares, variance, value=exponent**2)
    return _of_a_square(errors, x, variance) if exponent == 2 else variance


def _rooted(errors: ErrorState, op: Any, result: Tensor, x: Tensor) -> Tensor:
    variance = errors.as_rounded(x)
    passed = variance / x / 4
    if not x.all():
        # At zero the slope is infinite, and the error is the root of the argument's.
        passed = torch.where(x == 0, variance.sqrt() / errors.step, passed)
        variance = variance * (x != 0)
    errors.bends(variance, x)
    return passed.addcmul_(result, result, value=4)  # type: ignore[no-any-return]


def _applied(errors: ErrorState, op: Any, result: Tensor, x: Tensor) -> Tensor:
    name, of_x = op.overloadpacket.__name__, errors.as_rounded(x)
    if name == "rsqrt" and x.numel():
        _note_divisors(errors, x.sqrt())
    if name in ("log", "rsqrt"):
        errors.bends(of_x, x)
    elif name == "exp" and not errors.is_slight(of_x):
        # Far to the left, exp is too small for its error to matter.
        errors.bends(of_x, x.clamp(max=0).sub_(2).div_(2))
    # Libraries compute these functions to about two roundoffs.
    variance: Tensor = _SLOPES[name](x, result).square().mul_(of_x).addcmul_(result, result, value=4)
    if name != "exp":
        return variance
    if errors.is_lenient:
        errors.exponents[result.untyped_storage()] = laid_out_as(result, of_x.where(x.abs() < _SATURATED, 0))
        return variance.add_(x > -FILLER).add_(_left_out(errors, x, result.clamp(max=1)))
    # An exp that underflows is no exact zero, and has lost its digits before that.
    least = _LEAST_IN_FLOAT32 if errors.is_float32 else _LEAST
    return variance if (variance > least).all() else variance.add_(x > -math.inf, alpha=least)


def _left_out(errors: ErrorState, x: Tensor, term: Tensor) -> Tensor:
    """Of 1 + exp(x), torch's softplus drops the smaller `term` past a threshold."""
    return term.where(x.abs() > _SOFTPLUS_THRESHOLD, 0).mul_(4 / errors.step).square_()


def perturbed(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """For any pointwise function: twice what it does when each argument moves by its tolerance. A jump shows whole."""
    name, step = op.overloadpacket.__name__, errors.step
    variance = result.square().mul_(4)
    if name in _EXACT_NEAR_ZERO and not errors.is_in_fused_operation and errors.variance(args[0]) is None:
        # Applied to an input itself, such a function is there for its accuracy on tiny values.
        args = (args[0].clone(),)
    elif name in ("tanh", "softplus", *_EXACT_NEAR_ZERO) or (errors.is_lenient and name in SQUASHING):
        # Written out, these go through a sum with 1.
        variance.add_(1)
    for position, x in enumerate(args):
        if not isinstance(x, Tensor) and not variance_of_constant(x):
            continue
        # The sign of a zero decides atan2.
        shift = step * errors.as_rounded(x) ** 0.5 + (_LEAST if name == "atan2" else 0)
        sides = (op(*args[:position], x + side * shift, *args[position + 1 :], **kwargs) - result for side in (1, -1))
        change = torch.maximum(*(side.nan_to_num_(0, math.inf, math.inf).abs_() for side in sides))
        variance.add_(change.mul_(2 / step).square_())
        if (ambiguity := errors.ambiguous(x)) is not None:
            variance.masked_fill_(ambiguity, math.nan)
    if name.startswith("softplus"):
        # Past its threshold, torch leaves out a term that a solution may keep.
        given = named_arguments(op, args, kwargs)
        x, beta = given["self"], given["beta"]
        left_out = torch.exp(-beta * x).masked_fill_(beta * x <= given["threshold"], 0) * given.get(
            "grad_output", 1 / beta
        )
        variance.add_(left_out.mul_(4 / step).square_())
    if name == "softplus_backward" and errors.is_lenient:
        variance.add_(args[0].square())
    if name in ("softplus", "logaddexp") and errors.is_lenient:
        # A solution may reach the larger argument by way of the smaller.
        gap = args[0] - (args[1] if name == "logaddexp" else 0)
        variance.add_(gap.where(gap.abs() < FILLER, 0).square()).add_(_left_out(errors, gap, (-gap.abs()).exp()))
    return variance


def _summed(errors: ErrorState, op: Any, result: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    terms = x.numel() // max(result.numel(), 1)
    kwargs.pop("dtype", None)
    # A running sum of like terms drifts in proportion to its length.
    own: Tensor = op(x.abs(), *args, **kwargs).mul_(math.sqrt(terms) + terms / SAFETY).square_()
    errors.of_a_sum(own, result)
    if errors.of_underflow and result.numel() and op.overloadpacket.__name__ == "mean":
        # A solution may take the sum first.
        errors.largest = max(errors.largest, terms * float(result.abs().max()))
    if (variance := errors.as_factor(x)) is not None:
        weight = (1 + _SHARED * terms) / (max(terms, 1) if op.overloadpacket.__name__ == "mean" else 1)
        own.add_(op(variance, *args, **kwargs), alpha=weight)
    return own


def _peak(op: Any, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The size of a running sum. Long runs of like terms carry it far from a result in which they cancel."""
    peak, terms, axis = result.abs(), a.shape[-1], max(b.ndim - 2, 0)
    lines = (x.movedim(along, -1)[(0,) * (x.ndim - 1)] for x, along in ((a, -1), (b, axis)))
    if terms > _SHORT_SUM and result.numel() and all((x[1:] == x[:-1]).sum() > terms / 2 for x in lines):
        running = torch.zeros_like(result)
        for left, right in zip(a.tensor_split(_PIECES, -1), b.tensor_split(_PIECES, axis), strict=True):
            peak = peak.maximum(running.add_(op(left, right)).abs())
    return peak


def _itself(x: Tensor) -> Tensor:
    return x


def _product(op: Any, a: Tensor, b: Tensor, of_a: Change, of_b: Change) -> Tensor:
    """op(of_a(a), of_b(b)). Large ones go in pieces along the longest axis, which spares a copy of the whole."""
    rows, terms, columns = a.shape[-2], a.shape[-1], b.shape[-1]
    pieces = min(max(a.numel(), b.numel()) // _PIECE, max(rows, terms, columns))
    if pieces < 2:
        return cast(Tensor, op(of_a(a), of_b(b)))
    if terms >= max(rows, columns):
        parts = zip(a.tensor_split(pieces, -1), b.tensor_split(pieces, -2), strict=True)
        return cast(Tensor, reduce(Tensor.add_, (op(of_a(left), of_b(right)) for left, right in parts)))
    if rows >= columns:
        whole = of_b(b)
        return torch.cat([op(of_a(part), whole) for part in a.tensor_split(pieces, -2)], -2)
    whole = of_a(a)
    return torch.cat([op(whole, of_b(part)) for part in b.tensor_split(pieces, -1)], -1)


def _contracted(errors: ErrorState, op: Any, result: Tensor, a: Tensor, b: Tensor) -> Tensor:
    terms, is_low = a.shape[-1], errors.precision.is_low
    errors.terms[result.untyped_storage()] = 0 if is_low else terms
    # Terms of mixed sign keep a running sum far below the sum of their sizes, unless they come sorted.
    own: Tensor = _product(op, a, b, torch.abs, torch.abs).mul_(terms**0.25)
    own.add_(_peak(op, result, a, b), alpha=math.sqrt(terms) - terms**0.25 + terms / SAFETY).square_()
    errors.of_a_sum(own, result)
    # A kernel may scale an input before the product, and TF32 rounds it in any case.
    of_a, of_b = map(errors.as_rounded if is_low else errors.as_factor, (a, b))
    weight = 1 + _SHARED * terms
    if of_a is not None and of_b is not None:
        own.add_(op(of_a, errors.squared(b, of_b)), alpha=weight)
    elif of_a is not None:
        own.add_(_product(op, of_a, b, _itself, torch.square), alpha=weight)
    if of_b is not None:
        own.add_(_product(op, a, of_b, torch.square, _itself), alpha=weight)
    if is_low:
        # An error that a whole row shares, as that of its softmax's sum, adds up where the other factor has one sign.
        own.add_(op(of_a.sqrt(), b).square_(), alpha=_OF_A_ROW).add_(op(a, of_b.sqrt()).square_(), alpha=_OF_A_ROW)
    return own


def _with_floats(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], change: Change) -> Any:
    changed = (change(each) if isinstance(each, Tensor) and each.is_floating_point() else each for each in args)
    return op(*changed, **{key: value for key, value in kwargs.items() if key != "dtype"})


def _of_terms(errors: ErrorState, result: Tensor, terms: Tensor, sizes: Tensor, variances: Tensor) -> Tensor:
    own = errors.of_a_sum(sizes.mul_(terms.sqrt().add_(terms, alpha=1 / SAFETY)).square_(), result)
    return own.addcmul_(variances, terms.mul_(_SHARED).add_(1))


def accumulated(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """For an operation whose every result is a sum of some elements of its float arguments."""
    changes = (lambda x: (x != 0).to(x.dtype), torch.abs, errors.as_rounded)
    terms, sizes, variances = (_with_floats(op, args, kwargs, change).abs_() for change in changes)
    # In a mean, the count comes out as 1.
    terms = terms.clamp_(min=16) if "avg" in op.overloadpacket.__name__ else terms
    return _of_terms(errors, result, terms, sizes, variances)


def _reduced_by_index(errors: ErrorState, op: Any, result: Tensor, *args: Any, **kwargs: Any) -> Tensor | None:
    if args[4] == "prod":
        return cast(Tensor | None, measured(errors, op, result, args, kwargs)[0])
    if args[4] in ("sum", "mean"):
        return accumulated(errors, op, result, *args[:4], "sum", **kwargs)
    is_exact = all(errors.variance(each) is None for each in args)
    return None if is_exact else _with_floats(op, (*args[:4], "amax"), kwargs, errors.variance_or_zeros)


def _multiplied_along(errors: ErrorState, op: Any, result: Tensor, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Relative errors add up. A zero that may not be one leaves its products ambiguous."""
    variance, adding = errors.variance_or_zeros(x), torch.cumsum if "cum" in op.overloadpacket.__name__ else torch.sum
    relative = (
        torch.where(variance == 0, 0, variance / x / x).add_(x.abs().log_().nan_to_num_(0, 0, 0).square_()).add_(1)
    )
    terms = adding(torch.ones_like(x), *args)
    return adding(relative, *args).mul_(terms.mul_(_SHARED).add_(1)).mul_(result.square())


def _convolved(errors: ErrorState, op: Any, result: Any, *args: Any) -> Any:
    """Each result is a sum of products of two arguments, and perhaps a bias."""

    def each_result(change: Change) -> list[Any]:
        found = _with_floats(op, args, {}, change)
        return list(found) if isinstance(found, tuple) else [found]

    of_an_operand: Rule = errors.as_rounded if errors.precision.is_low else errors.variance

    def with_variance_of(chosen: Tensor) -> list[Any]:
        return each_result(lambda x: of_an_operand(x).contiguous() if x is chosen else x.square())

    rounded = [each for each in tensors_in(args) if of_an_operand(each) is not None]
    parts = each_result(torch.ones_like), each_result(torch.abs), *map(with_variance_of, rounded)
    variances = [
        None if terms is None else _of_terms(errors, own, terms, sizes, sum(passed, torch.zeros_like(sizes)))
        for own, terms, sizes, *passed in zip(result if isinstance(result, tuple) else [result], *parts, strict=True)
    ]
    return variances if isinstance(result, tuple) else variances[0]


_OPERATIONS: list[tuple[str, Rule]] = [
    ("abs neg", _unchanged),
    ("add rsub", _added),
    ("sub", _subtracted),
    ("mul", _multiplied),
    ("div", _divided),
    ("reciprocal", _inverted),
    ("pow", _powered),
    ("sqrt", _rooted),
    (" ".join(_SLOPES), _applied),
    # Their decompositions overflow, or branch where the function is smooth.
    (
        "sigmoid softplus softplus_backward tanh logaddexp clamp clamp_min clamp_max relu maximum minimum "
        "remainder fmod",
        perturbed,
    ),
    ("mean sum", _summed),
    ("bmm mm", _contracted),
    ("cumsum index_add scatter_add put unfold_backward", accumulated),
    ("avg_pool2d avg_pool2d_backward _adaptive_avg_pool2d _adaptive_avg_pool2d_backward", accumulated),
    ("bincount replication_pad1d_backward replication_pad2d_backward upsample_nearest1d_backward", accumulated),
    ("scatter_reduce", _reduced_by_index),
    ("prod cumprod", _multiplied_along),
    ("convolution convolution_backward", _convolved),
]
# These take indices, which must stay integers.
INDEXED = (accumulated, _reduced_by_index)
# These may give an element of their argument as it is.
KEEPING = (_unchanged, _reduced_by_index)
RULES = {name: rule for names, rule in _OPERATIONS for name in names.split()}
