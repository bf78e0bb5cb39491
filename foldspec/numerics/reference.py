"""A case's results and their tolerances at any size, from an exercise's plain torch reference."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from foldspec.definition import tensors
from foldspec.definition.case import GRADIENT, INFORMATIVE, SAFETY, Array, Case, Expected
from foldspec.definition.invocation import Invocation
from foldspec.definition.packing import PERIOD, Packed, narrowed, unpacked
from foldspec.definition.precision import FLOAT32, FLOAT64, Precision
from foldspec.definition.sketch import FILLER
from foldspec.numerics.allowances import with_allowances
from foldspec.numerics.error_state import ErrorState
from foldspec.numerics.kinks import has_kink
from foldspec.numerics.rounding import Rounding
from foldspec.numerics.tolerance import tolerance_of

Reference = Callable[..., Any]
Tensors = Mapping[str, torch.Tensor]

# Past this share of the scale on which a function bends, rounding alone decides its value. A low precision has
# few cases within the first, and its kernels round far less often than the reference is taken to.
_CONDITION_LIMIT, _CONDITION_LIMIT_IF_LOW = 0.5, 16
# A case with more of an output ambiguous says more in a wider dtype.
_MOST_AMBIGUOUS = 0.02
# Where tolerances say little, leniency widens them by no more than this factor.
_MOST_LENIENT = 1000
# Below this size, a sigmoid or a softmax keeps apart whatever the tolerances do.
_UNSQUASHED = 4


class _Unfused(torch.overrides.TorchFunctionMode):
    """cdist rounds by its sizes, and its gradient has no formula in torch."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def cdist(x1: torch.Tensor, x2: torch.Tensor, p: float = 2.0, *_: object, **__: object) -> Any:
            return torch.linalg.vector_norm(x1[..., :, None, :] - x2[..., None, :, :], p, dim=-1)

        return (cdist if function is torch.cdist else function)(*args, **(kwargs or {}))


@contextmanager
def unfused() -> Iterator[None]:
    with sdpa_kernel(SDPBackend.MATH), _Unfused():
        yield


class Misshapen(Exception):
    """The reference's results lack the form that they have elsewhere."""


class Imprecise(Exception):
    """In the case's own dtype, the reference misses the tolerances that it gave."""


def derive(reference: Reference, case: Case, *, is_calibrated: bool = False) -> Expected | None:
    """None for a case too ill-conditioned to say anything in its dtype. Inputs that are passed twice count apart.

    Unless the reference `is_calibrated`, its tolerances allow for more formulas, and it must meet them itself.
    """
    # In a low precision, tails that are known only to its roundoff would leave nothing to judge.
    is_lenient = not is_calibrated and not case.precision.is_low
    expected, errors = _derived(reference, case, is_calibrated=is_calibrated, is_lenient=is_lenient)
    # A reference that magnifies a tail, as by dividing by it, depends on its digits.
    if errors.is_lenient and errors.squashing and not (expected and _is_informative(expected)):
        expected = _with_the_tighter(expected, _derived(reference, case, is_calibrated=False, is_lenient=False)[0])
    if expected and not is_calibrated and not _meets(reference, case, expected):
        raise Imprecise
    return expected


def _derived(
    reference: Reference, case: Case, *, is_calibrated: bool, is_lenient: bool
) -> tuple[Expected | None, ErrorState]:
    inputs, precision = inputs_of(case), case.precision
    # What float32 computes exactly, a low precision may round.
    is_exact = not is_calibrated and not precision.is_low

    def simulated(squashing: Collection[str]) -> tuple[Tensors, ErrorState]:
        rounding = Rounding(precision, follows_exactness=is_exact, is_lenient=is_lenient, squashing=squashing)
        if precision.least_normal:
            sizes = [max((float(np.abs(x).max()) for x in part), default=0) for part in _floats_of(case)]
            # Another order of evaluation may multiply any two inputs.
            rounding.errors.largest = max(sizes) ** 2
            # A fused loss may take its gradients in forward, and scale them by the cotangent after they underflow.
            rounding.errors.of_underflow *= max(sizes[1], 1) ** 2
        # A constructor draws first values, which the case's then replace.
        rounding.passes_random = case.signature.constructor is not None
        for name in () if is_calibrated else case.float_names:
            typical = float(inputs[name].flatten()[:PERIOD].abs().median())
            rounding.errors.scales[inputs[name].untyped_storage()] = max(
                case.signature.input[name].ordinary_size, typical
            )
        options = () if is_calibrated else map(case.option, case.signature.defaults)
        rounding.errors.complements = {1 - each for each in options if type(each) is float and 0.5 < each <= 1}
        return results_of(
            reference, case, inputs, nullcontext() if is_calibrated else unfused(), rounding
        ), rounding.errors

    results, errors = simulated(())
    if errors.squashing and errors.largest_ranked > _UNSQUASHED:
        results, errors = simulated(errors.squashing)
    floats = [each for each in inputs.values() if each.is_floating_point()]
    # Another formula may reach a zero as a difference, and then errs at the scale of the result or of the inputs.
    scale = None if is_calibrated else max((float(each.abs().max()) for each in floats), default=0)
    tolerances = {name: tolerance_of(name, each, errors, scale) for name, each in results.items()}
    tolerances = with_allowances(partial(results_of, reference, given=inputs), case, results, tolerances, is_calibrated)
    if errors.has_ties and case.differentiated:
        gradients = {name: each for name, each in results.items() if name.startswith(GRADIENT)}
        slack = {name: torch.as_tensor(0 if (x := tolerances[name]) is None else x) for name in gradients}
        if has_kink(partial(results_of, reference, case), inputs, gradients, slack):
            tolerances |= {name: torch.full_like(each, math.inf) for name, each in gradients.items()}
    return _expected(case, errors, results, {name: x for name, x in tolerances.items() if x is not None}), errors


def _floats_of(case: Case) -> tuple[Iterable[Array], Iterable[Array]]:
    return (case[name] for name in case.float_names), case.cotangents.values()


def _is_informative(expected: Expected, names: Collection[str] = ()) -> bool:
    tolerances = {name: expected.tolerances[name] for name in names or expected.tolerances}
    largest = {name: each.max(where=each < np.inf, initial=0) for name, each in tolerances.items()}
    return all(size <= INFORMATIVE * max(expected.scale(name), 1) for name, size in largest.items())


def _with_the_tighter(lenient: Expected | None, strict: Expected | None) -> Expected | None:
    """For each result whose lenient tolerances say too little, and which the tails alone have made so."""
    if not lenient or not strict:
        return lenient or strict
    loose = [x for x in lenient.tolerances.keys() & strict.tolerances.keys() if not _is_informative(lenient, [x])]
    tighter = {x: np.minimum(lenient.tolerances[x], _MOST_LENIENT * strict.tolerances[x]) for x in loose}
    return replace(lenient, tolerances={**lenient.tolerances, **tighter})


def inputs_of(case: Case) -> dict[str, torch.Tensor]:
    with torch.inference_mode(False):
        return {name: _widened(case.stored[name]) for name in case.arrays}


def results_of(
    reference: Reference,
    case: Case,
    given: Tensors,
    setting: AbstractContextManager[Any] | None = None,
    rounding: Rounding | None = None,
) -> dict[str, torch.Tensor]:
    """Its outputs and gradients, in the dtype of the `given` inputs."""
    with torch.inference_mode(False), torch.enable_grad():
        inputs = {name: each.detach().requires_grad_(name in case.differentiated) for name, each in given.items()}
        cotangents = {name: _widened(values) for name, values in case.cotangents.items()}
        with setting or nullcontext():
            with rounding or nullcontext():
                outputs = _outputs(Invocation(reference, case.signature, inputs, case.settings), case)
            if rounding:
                for cotangent in cotangents.values():
                    rounding.errors.allow_for_shift(cotangent)
            with rounding or nullcontext():
                tensors.backward(outputs, cotangents)
    results = {name: outputs[name].detach() for name in case.asked_shapes}
    for name in case.differentiated:
        gradient = inputs[name].grad
        results[GRADIENT + name] = torch.zeros_like(inputs[name]) if gradient is None else gradient
    return results


def _outputs(invocation: Invocation, case: Case) -> Tensors:
    returned = invocation.run()
    if case.signature.is_plain:
        return tensors.named(returned, case.signature.output)
    _, outputs, flaws = invocation.results(returned, {name: (None, x) for name, x in case.asked_shapes.items()})
    if flaws:
        raise Misshapen(flaws[0])
    return outputs


def is_well_conditioned(errors: ErrorState, precision: Precision) -> bool:
    limit, (least, most) = _CONDITION_LIMIT_IF_LOW if precision.is_low else _CONDITION_LIMIT, precision.divisors
    in_range = least < errors.divisors[0] and errors.divisors[1] < most and errors.largest < precision.largest
    return SAFETY * precision.unit * errors.conditioning < limit and in_range


def _expected(case: Case, errors: ErrorState, results: Tensors, bounds: Tensors) -> Expected | None:
    values, tolerances, largest = {}, {name: each.numpy() for name, each in bounds.items()}, 0.0
    for name, result in results.items():
        if result.shape != case.shape_of(name):
            return None
        known = result.numpy()
        if result.is_floating_point() and not (size := max(known.max(), -known.min())) < FILLER:
            # What the reference sets to infinity or to finfo.max marks a masked place, and is no overflow.
            is_set = (np.abs(known) >= FILLER) & (tolerances.get(name, 0) == 0)
            size = np.abs(known).max(where=~is_set, initial=0)
            if errors.is_float32:
                known = np.where(is_set & np.isfinite(known), np.sign(known) * case.precision.most_finite, known)
        if result.is_floating_point():
            sizes = [largest, size]
            if name in tolerances:
                sizes.append(
                    tolerances[name].max(where=tolerances[name] < np.inf, initial=0)
                    if errors.is_ambiguous or errors.has_ties
                    else tolerances[name].max()
                )
            # Unlike max, this keeps a NaN.
            largest = float(reduce(np.maximum, sizes))
        values[name] = known if name in tolerances else narrowed(known)

    def is_well_conditioned_in(precision: Precision) -> bool:
        return is_well_conditioned(errors, precision) and largest < precision.largest

    ambiguous = (
        np.isinf(tolerances[name]).mean() for name in case.asked_shapes if errors.is_ambiguous and name in tolerances
    )
    has_a_wider = case.dtype not in (FLOAT64.name, case.signature.float_dtypes[0])
    if not is_well_conditioned_in(case.precision) or (has_a_wider and max(ambiguous, default=0) > _MOST_AMBIGUOUS):
        return None
    needs_float64 = errors.was_coarse or errors.differs_in_float32 or not is_well_conditioned_in(FLOAT32)
    return Expected(values, tolerances, needs_float64, is_low_precision=case.precision.is_low)


def own_results(reference: Reference, case: Case) -> dict[str, Array]:
    """As it gives them in the dtype in which the case is held."""
    own = results_of(reference, case, {name: tensors.tensor_of(each) for name, each in case.stored.items()})
    return {name: each.numpy() for name, each in own.items()}


def _meets(reference: Reference, case: Case, expected: Expected) -> bool:
    return all(expected.accepts(name, each).all() for name, each in own_results(reference, case).items())


def _widened(stored: Packed) -> torch.Tensor:
    """In storage that torch owns, which is aligned alike on every run. Kernels round by alignment."""
    dtype = torch.float64 if stored.dtype.kind == "f" else getattr(torch, stored.dtype.name)
    tensor = torch.empty(stored.shape, dtype=dtype)
    tensor.numpy()[...] = unpacked(stored)
    return tensor
