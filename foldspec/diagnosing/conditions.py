"""What can be said of an unknown mistake: which output goes wrong first, and when."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from foldspec.judging.examination import Attempt
from foldspec.spec.case import CONNECTED, GRADIENT, Case

# The chance that all failures share a trait by accident must be below this.
_ACCIDENT = 1e-3
_ORDINARY_SIZE = 16


def observations(attempts: Sequence[Attempt], shrunk: Sequence[Case] = (), *, stateful: bool = False) -> list[str]:
    """`attempts` are in the order of their calls. `shrunk` failing cases sharpen the conditions."""
    failing = [attempt for attempt in attempts if attempt.violations]
    if not failing:
        return []
    if stateful:
        conditions = ["on the second call or a later one"]
    else:
        conditions = [*_size_limits(attempts, failing, shrunk), *_shared_traits(attempts, shrunk)][:3]
    when = [f"Among the cases tried, it goes wrong only {', and only '.join(conditions)}."] if conditions else []
    return [*_first_wrong(failing), *when]


def _first_wrong(failing: list[Attempt]) -> Iterator[str]:
    wrong = {violation.result for attempt in failing for violation in attempt.violations} - {"", CONNECTED}
    signature = failing[0].trial.spec.signature
    outputs = [entry.name for entry in signature.outputs if entry.name in wrong]
    inputs = [entry.name for entry in signature.inputs if GRADIENT + entry.name in wrong]
    if outputs:
        yield f"The first output that goes wrong is {outputs[0]}."
    elif inputs:
        yield f"The outputs are right; only the gradient of {', '.join(inputs)} goes wrong."


def _size_limits(attempts: Sequence[Attempt], failing: list[Attempt], shrunk: Sequence[Case]) -> Iterator[str]:
    for axis in failing[0].trial.case.sizes:
        least = min(attempt.trial.case.sizes[axis] for attempt in failing)
        below = [size for attempt in attempts if (size := attempt.trial.case.sizes[axis]) < least]
        limit = min(least, *(case.sizes[axis] for case in shrunk)) - 1 if shrunk else max(below, default=0)
        if limit >= _ORDINARY_SIZE or (not shrunk and below and least > 4 * _ORDINARY_SIZE):
            yield f"when {axis} > {limit}"


def _shared_traits(attempts: Sequence[Attempt], shrunk: Sequence[Case]) -> list[str]:
    described, shapes = [], set()
    for attempt in attempts:
        case = attempt.trial.case
        traits = {*_general_traits(case), *attempt.trial.spec.traits(case)}
        if tuple(case.sizes.values()) in shapes:
            traits.add("on a second or later call with the same shapes")
        shapes.add(tuple(case.sizes.values()))
        described.append((traits, bool(attempt.violations)))
    failures = [traits for traits, failed in described if failed]
    shared, chosen = set.intersection(*failures), []
    for case in shrunk:
        shared &= {*_general_traits(case), *attempts[0].trial.spec.traits(case)}
    # Each further condition must narrow the cases that the earlier ones left.
    while shared:
        rarest = min(sorted(shared), key=lambda trait: sum(trait in traits for traits, _ in described))
        left = [(traits, failed) for traits, failed in described if rarest in traits]
        if (len(left) / len(described)) ** len(failures) > _ACCIDENT:
            break
        chosen.append(rarest)
        shared, described = shared - {rarest}, left
    return chosen


def _general_traits(case: Case) -> Iterator[str]:
    yield f"in {case.dtype}"
    yield "when the inputs require gradients" if case.cotangents else "under no_grad"
    if case.layouts:
        yield "when an input is not contiguous"
    for name in case.left_out:
        yield f"when {name} is left out"
    for axis, size in case.sizes.items():
        yield f"when {axis} = 1" if size == 1 else f"when {axis} > 1"
    for (first, size), (second, other) in combinations(case.sizes.items(), 2):
        if size == other:
            yield f"when {first} = {second}"
