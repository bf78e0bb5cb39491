"""A case's right answer: values from the exact oracle where it can afford them, and the rest from the reference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldspec.definition.case import CONNECTED, GRADIENT, SAFETY, Arrays, Case, Expected
from foldspec.definition.exercise import Exercise
from foldspec.definition.oracle import Oracle
from foldspec.definition.precision import PRECISIONS
from foldspec.definition.spec import Spec
from foldspec.judging.reference_service import derived, with_exact
from foldspec.judging.trial import Trial

# What a stated float gets, where the simulation could not bound its error.
_STATED_ROUNDOFFS = 1000

# Cases that share one answer.
Group = list[Case]


def trial_here(exercise: Exercise, case: Case) -> Trial | None:
    """None if the case is too ill-conditioned to say anything. It runs the reference in this process."""
    return next(iter(_trials_here(exercise, [case])), None)


def trials_here(exercise: Exercise, cases: Iterable[Case]) -> Iterator[Trial]:
    """Those that are ill-conditioned are used in the widest dtype, or else left out."""
    for group in sharing_an_answer(cases):
        widened = (trial_here(exercise, promoted(case)) for case in group)
        yield from _trials_here(exercise, group) or filter(None, widened)


def _trials_here(exercise: Exercise, group: Group) -> list[Trial]:
    oracle, question = exercise.oracle, question_for(group[0])
    answer = derived(oracle.reference_with_detours, exercise.file, oracle.is_calibrated, question)
    return (
        trials_from(exercise.spec, group, answer, exact_values(oracle, question))
        if isinstance(answer, Expected)
        else []
    )


def question_for(case: Case) -> Case:
    """What the oracles are asked. Small cases that differ only in how they are called share one answer."""
    return case.with_plain_call() if case.is_small else case


def exact_values(oracle: Oracle, question: Case) -> Arrays:
    with np.errstate(all="ignore"):
        return oracle.exact(question) if oracle.affords(question) else {}


def trials_from(spec: Spec, cases: Sequence[Case], answer: Expected, exact: Arrays) -> list[Trial]:
    answer = with_exact(answer, exact)
    return [
        Trial(spec, case, _for_its_call(case, _as_stated(spec, case, answer), spec.needs_graph(case))) for case in cases
    ]


def promoted(case: Case) -> Case:
    """A case that is ill-conditioned in its dtype is used in the widest."""
    return replace(case.with_dtype(case.signature.float_dtypes[0]), name=case.name and f"{case.name}-promoted").packed()


def _as_stated(spec: Spec, case: Case, answer: Expected) -> Expected:
    """An example that states its results is judged even where a tie makes them ambiguous.

    Vetting has seen that the reference gives them. It is known by its contents, so that a saved case is too.
    """
    stated = next((spec.stated[name] for name in spec.stated if _is_the_same(spec.examples[name], case)), {})
    tolerances = dict(answer.tolerances)
    for name in stated.keys() & tolerances.keys():
        is_float = case.signature.output[name].kind == "float"
        share = (
            max(_STATED_ROUNDOFFS * PRECISIONS[case.dtype_of(name)].unit, SAFETY * case.precision.unit)
            if is_float
            else 0
        )
        allowed = share * answer.scale(name)
        tolerances[name] = np.where(np.isinf(tolerances[name]), allowed, tolerances[name])
    return replace(answer, tolerances=tolerances) if stated else answer


def _is_the_same(example: Case, case: Case) -> bool:
    settings = [(each.dtype, {**each.signature.defaults, **each.options}) for each in (example, case)]
    return settings[0] == settings[1] and all(np.array_equal(example[name], case[name]) for name in example.arrays)


def _for_its_call(case: Case, answer: Expected, needs_graph: bool) -> Expected:
    """A frozen input has no gradient, and a tensor that is passed twice has the sum of two."""
    values = {name: answer.values[name] for name in case.asked_shapes}
    tolerances = {name: answer.tolerances[name] for name in values if name in answer.tolerances}
    for name in case.differentiated:
        tensor = case.aliases.get(name, name)
        uses = [GRADIENT + each for each in case.differentiated if case.aliases.get(each, each) == tensor]
        for known, given in ((values, answer.values), (tolerances, {} if needs_graph else answer.tolerances)):
            if parts := [given[use] for use in uses if use in given]:
                known[GRADIENT + name] = parts[0] if len(uses) == 1 else np.array(parts, np.float64).sum(0)
    values |= {CONNECTED: np.array(True)} if needs_graph else {}
    sketches = {name: each for name, each in answer.sketches.items() if name in values}
    return replace(answer, values=values, tolerances=tolerances, sketches=sketches)


def sharing_an_answer(cases: Iterable[Case]) -> Iterator[Group]:
    group: Group = []
    for case in cases:
        if group and not _answers_too(group[0], case):
            yield group
            group = []
        group.append(case)
    yield from [group] if group else []


def _answers_too(first: Case, case: Case) -> bool:
    """Whether the answer to the first holds all of the other's. That of a large case lacks its frozen inputs."""
    if case.arrays is not first.arrays or (case.options, case.dtype) != (first.options, first.dtype):
        return False
    if not case.is_small and not case.cotangents:
        return True
    return case.cotangents is first.cotangents and (case.is_small or not first.frozen)
