"""What is added to tolerances for roundings that a run of the reference does not show."""

from collections.abc import Callable, Iterator, Mapping

from torch import Tensor

from foldspec.definition import tensors
from foldspec.definition.case import GRADIENT, SAFETY, Case

Tensors = Mapping[str, Tensor]
# Small enough for a slope, and far above float64's rounding.
_MOVE = 2.0**-36


def with_allowances(
    run: Callable[[Case], Tensors],
    case: Case,
    results: Tensors,
    tolerances: Mapping[str, Tensor | None],
    is_calibrated: bool,
) -> dict[str, Tensor | None]:
    """None stands for a result that is compared exactly."""
    floats = {name: x for name, x in tolerances.items() if x is not None and results[name].is_floating_point()}
    for moved in map(run, () if is_calibrated else _with_one_option_moved(case)):
        for name, each in floats.items():
            each.add_(
                (moved[name] - results[name]).abs_().nan_to_num_(0, 0), alpha=4 * case.precision.accumulation / _MOVE
            )
    for name in (x for x in case.differentiated if case.signature.input[x].through and GRADIENT + x in floats):
        floats[GRADIENT + name].add_(_off_the_constraint(case, floats, results[GRADIENT + name]))
    rtol, atol = case.signature.floor or (0, 0)
    # With a factor that is 1 on a constraint, even a copy is rounded.
    rtol = max(rtol, SAFETY * case.precision.unit * any(each.through for each in case.signature.inputs))
    sizes = {name: x.double().abs() for name, x in results.items() if x.is_floating_point() and (rtol or atol)}
    floors = {name: each.nan_to_num_(0, 0).mul_(rtol).add_(atol) for name, each in sizes.items()}
    return {**tolerances, **{name: x.maximum(floats[name]) if name in floats else x for name, x in floors.items()}}


def _with_one_option_moved(case: Case) -> Iterator[Case]:
    """Python's arithmetic on options is not followed, and near 1 it cancels, as in 1 - beta**step."""
    for name in case.signature.defaults:
        given = case.option(name)
        values = given if isinstance(given, tuple) else (given,)
        for place in (place for place, each in enumerate(values) if type(each) is float and 0.5 < each < 1):
            moved = (*values[:place], values[place] * (1 - _MOVE), *values[place + 1 :])
            yield case.with_options(**{name: moved if isinstance(given, tuple) else moved[0]})


def _off_the_constraint(case: Case, tolerances: Tensors, gradient: Tensor) -> float:
    """A formula may have a factor such as |q|^2, which is 1. Its gradient has the size of the result, and the map
    takes it out only up to rounding."""
    errors = (
        tolerances[x].nan_to_num(0, 0) * tensors.tensor_of(case.cotangents[x]).abs()
        for x in case.cotangents
        if x in tolerances
    )
    return sum(float(each.sum()) for each in errors) / gradient.shape[:-1].numel()
