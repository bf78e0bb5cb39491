"""An author's declaration becomes an exercise only once its reference has been tried on many small cases."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from foldspec.authoring.completing import source_text, with_parts
from foldspec.authoring.loading import located
from foldspec.authoring.shapes import Prober
from foldspec.cases import simplifying
from foldspec.cases.derived import floats
from foldspec.cases.derived.generator import generator_of
from foldspec.cases.standard import StandardCases
from foldspec.definition import tensors
from foldspec.definition.case import GRADIENT, Case, Expected
from foldspec.definition.declaration import Declaration
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Generator
from foldspec.definition.spec import Spec
from foldspec.definition.specifying import check_conditions, spec_of, with_examples
from foldspec.judging.expecting import exact_values, trial_here
from foldspec.judging.reference_service import function_in
from foldspec.numerics.reference import derive, results_of
from foldspec.reporting.evidence import case_lines
from foldspec.support.errors import FoldspecError

_SHRINKING_CALLS = 250
# So many cases also go through simulated rounding, which is the dear part.
_BOUNDED = 14

# What is wrong with the reference on a case, if anything.
Check = Callable[[Case], str | None]


def vetted(declaration: Declaration) -> Exercise:
    file = Path(declaration.function.__code__.co_filename).resolve()
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            exercise = _completed(declaration, file)
            _Vetting(exercise, declaration.skip_nan).run()
            return exercise if exercise.spec.examples else _with_drawn_examples(exercise)
    except FoldspecError as error:
        raise FoldspecError(f"{file.name}: {error}") from None


def _completed(declaration: Declaration, file: Path) -> Exercise:
    signature, source = declaration.signature, source_text(declaration.solutions["reference"], declaration.__name__)
    for _, hook in declaration.conditions:
        hook.check(signature)
    inputs_alone = Spec(signature, "", (), (), check_values=lambda case: check_conditions(declaration, case))
    generator = generator_of(declaration, inputs_alone, source)
    try:
        reference = function_in(source, signature.name, file)
    except Exception as error:
        raise FoldspecError(f"the reference does not load by itself: {located(error, str(file), file.name)}") from None

    def run(case: Case) -> Any:
        try:
            with torch.enable_grad():
                return reference(**case.arguments())
        except Exception as error:
            raise FoldspecError("\n".join([_raised(error, file), *case_lines(case.with_plain_call())])) from None

    prober = Prober(signature, generator, run)
    signature = prober.outputs(declaration)
    signature = replace(signature, temporaries=prober.temporaries(signature))
    return with_parts(declaration, with_examples(declaration, spec_of(declaration, signature)), file)


def _raised(error: Exception, file: Path) -> str:
    if "in-place operation" in str(error) and "leaf" in str(error):
        return f"the reference changes its inputs ({located(error, str(file), file.name)})"
    return f"the reference raises ({located(error, str(file), file.name)}). If this case is not valid, add a condition."


class _Vetting:
    def __init__(self, exercise: Exercise, skip_nan: bool) -> None:
        self._exercise, self._skip_nan = exercise, skip_nan
        self._reference = function_in(exercise.oracle.reference_with_detours, exercise.name, exercise.file)
        self._bounded: list[tuple[Case, Expected | None]] = []

    def run(self) -> None:
        standard = StandardCases(self._exercise, 0)
        drawn = [case.with_plain_call() for case in standard.first if case.kind == "plain" and case.is_small]
        cases = [*self._exercise.spec.examples.values(), *drawn]
        for case in cases:
            self._require(self._plain_fault, case)
        ordinary = [case for case in cases if case.levels.get(floats.VALUES) not in floats.EXTREME]
        # Each value of an option may lead to other operations.
        by_option = {setting: case for case in reversed(ordinary) for setting in map(repr, case.options.items())}
        for case in dict.fromkeys([*ordinary[:_BOUNDED], *by_option.values()]):
            self._require(self._bounded_fault, case)
        self._require_something_said()

    def _require(self, check: Check, case: Case) -> None:
        if fault := check(case):
            small = _shrunk(self._exercise, case, lambda each: (check(each) or "")[:30] == fault[:30])
            raise FoldspecError("\n".join([check(small) or fault, *case_lines(small)]))

    def _plain_fault(self, case: Case) -> str | None:
        given = {name: tensors.tensor_of(each) for name, each in case.stored.items()}
        try:
            results_of(self._reference, replace(case, cotangents={}), given)
            if changed := [name for name in given if not np.array_equal(given[name].numpy(), case[name])]:
                return f"the reference changes its input {changed[0]}. Work on a copy."
            first, second = (results_of(self._reference, case, given) for _ in range(2))
        except Exception as error:
            return _raised(error, self._exercise.file or Path())
        for name, values in first.items():
            what = f"the gradient of {name.removeprefix(GRADIENT)}" if name.startswith(GRADIENT) else name
            if values.shape != case.shape_of(name):
                usual = case.signature.output[name].shape_text
                return f"{name} has shape {list(values.shape)} here, and {usual} elsewhere."
            if not np.array_equal(values.numpy(), second[name].numpy(), equal_nan=True):
                return f"the reference is not deterministic: two calls differ in {what}."
            is_undefined = values.isnan().any() or (name.startswith(GRADIENT) and values.isinf().any())
            if is_undefined and not self._skip_nan and case.levels.get(floats.VALUES) not in floats.EXTREME:
                without = " Float(..., grad=False) asks for no gradient." if name.startswith(GRADIENT) else ""
                advice = "Mend it or, if this case is not valid, add a condition or skip_nan=True."
                return f"the reference gives NaN in {what}. {advice}{without}"
        return None

    def _bounded_fault(self, case: Case) -> str | None:
        try:
            expected = derive(self._reference, case)
        except FoldspecError as error:
            return f"{error}."
        except Exception as error:
            return (
                f"foldspec cannot follow the reference ({located(error, str(self._exercise.file), 'the reference')})."
            )
        self._bounded.append((case, expected))
        if not expected:
            return None
        for name, values in exact_values(self._exercise.oracle, case).items():
            if name in expected.values and not expected.accepts(name, values).all():
                return f"the exact oracle and the reference differ in {name}."
        own = results_of(self._reference, case, {name: tensors.tensor_of(each) for name, each in case.stored.items()})
        results = {name: each.numpy() for name, each in own.items()}
        list(self._exercise.spec.regions(case, expected))
        broken = [
            x.statement
            for x in self._exercise.spec.invariants
            if not expected.has_doubts and x.holds(case, results) is False
        ]
        return f'the reference breaks the invariant "{broken[0]}"' if broken else None

    def _require_something_said(self) -> None:
        """A checker that cannot fail must not pass for one."""
        for dtype in self._exercise.spec.signature.float_dtypes:
            tried = [(case, expected) for case, expected in self._bounded if case.dtype == dtype]
            if (
                tried
                and not any(expected for _, expected in tried)
                and (dtype == "float64" or self._leaves_torch(tried[0][0]))
            ):
                cause = "rounding alone decides the reference's results, or it computes outside torch"
                message = f"{cause}, on every ordinary case in {dtype}, such as:"
                raise FoldspecError("\n".join([message, *case_lines(tried[0][0])]))
        answers = [expected for _, expected in self._bounded if expected]
        for name in self._exercise.spec.signature.output:
            if answers and all(np.all(each.tolerances.get(name, 0) == np.inf) for each in answers):
                raise FoldspecError(
                    f"rounding or a tie alone decides {name} on every ordinary case, so nothing could be judged"
                )

    def _leaves_torch(self, case: Case) -> bool:
        expected = derive(self._reference, case.with_dtype("float64"))
        return not expected or not expected.tolerances


def _shrunk(exercise: Exercise, case: Case, still_fails: Callable[[Case], bool]) -> Case:
    calls = iter(range(_SHRINKING_CALLS))
    for family in simplifying.families(exercise.generator, case) * 2:
        while True:
            tried = (each for each, _ in zip(family(case), calls, strict=False) if _differs(each, case))
            simpler = next((each for each in tried if exercise.admits(each) and still_fails(each)), None)
            if simpler is None:
                break
            case = simpler
    return case


def _differs(first: Case, second: Case) -> bool:
    return case_lines(first) != case_lines(second)


def _with_drawn_examples(exercise: Exercise) -> Exercise:
    """Two tiny cases in round numbers: the first with the default options, and the second with others."""
    examples = {}
    for number, cases in enumerate(_example_candidates(exercise), start=1):
        trials = filter(None, (trial_here(exercise, case) for case in cases if exercise.admits(case)))
        if trial := next((each for each in trials if each.is_small and not each.expected.has_doubts), None):
            examples[f"example-{number}"] = replace(trial.case, name="", levels={})
    if not examples:
        raise FoldspecError("no small case could be drawn as an example; add one with .example(...)")
    return replace(exercise, spec=replace(exercise.spec, examples=examples))


def _example_candidates(exercise: Exercise) -> Iterator[Iterator[Case]]:
    standard = StandardCases(exercise, 0)
    space, rng, signature = standard.space, standard.rng("examples"), exercise.spec.signature
    generator: Generator = exercise.generator
    sizes = {
        name: 1 if place == 0 < len(generator.axes) - 1 else 3 if axis.narrows or not place else 2
        for place, (name, axis) in enumerate(generator.axes.items())
    }
    second = {each.name: [*each.levels][1] for each in generator.options if len(each.levels) > 1}

    def candidates(levels: dict[str, str]) -> Iterator[Case]:
        for _ in range(20):
            case = replace(space.case(rng, space.plain | levels, sizes), cotangents={})
            case = replace(
                case,
                options={
                    k: v for k, v in case.options.items() if k not in signature.omissible or v != signature.defaults[k]
                },
            )
            yield from (case.with_arrays(**{name: np.round(case[name], 1) for name in case.float_names}), case)

    yield from (candidates({}), candidates(second))
