"""An author's declaration becomes an exercise only once its reference has been tried on many small cases."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import torch

from foldspec.authoring.completing import source_text, with_parts
from foldspec.authoring.examples import require_judged, with_drawn_examples
from foldspec.authoring.loading import located
from foldspec.authoring.shapes import Prober
from foldspec.authoring.state import with_state
from foldspec.definition import tensors
from foldspec.definition.case import GRADIENT, Case, Expected
from foldspec.definition.declaration import Declaration
from foldspec.definition.exercise import Exercise
from foldspec.definition.forbidding import operation_named
from foldspec.definition.invocation import Invocation
from foldspec.definition.precision import FLOAT64
from foldspec.definition.scope import Scope
from foldspec.definition.spec import Spec
from foldspec.definition.specifying import check_conditions, spec_of, with_examples
from foldspec.generation.derived import floats
from foldspec.generation.derived.generator import generator_of
from foldspec.generation.shrinking import Shrinker
from foldspec.generation.stages import BY_NAME, StandardCases
from foldspec.judging.expecting import exact_values
from foldspec.judging.reference_service import function_in
from foldspec.numerics.reference import Imprecise, Misshapen, derive, results_of
from foldspec.numerics.signs import depends_on_signs
from foldspec.reporting.evidence import case_lines
from foldspec.runner.local import LocalSession
from foldspec.runner.protocol import Kind, Request
from foldspec.support.errors import FoldspecError

_SHRINKING_CALLS = 400
# So many cases also go through simulated rounding, which is the expensive part.
_BOUNDED = 14
_IF_UPDATED = "Work on a copy or, if it is meant to, name that input in updates=[...]."

# What is wrong with the reference on a case, if anything.
Check = Callable[[Case], str | None]


def vetted(declaration: Declaration) -> Exercise:
    file = declaration.file.resolve()
    with _running(file):
        vet(exercise := _completed(declaration, file), skip_nan=declaration.skip_nan)
        return Scope(declaration.dtypes).exercise(exercise if exercise.spec.examples else with_drawn_examples(exercise))


def vet(exercise: Exercise, *, skip_nan: bool = False) -> None:
    _Vetting(exercise, skip_nan).run()
    for name in exercise.spec.examples:
        require_judged(exercise, name)


def require_a_result(exercise: Exercise, case: Case) -> None:
    with _running(exercise.file or Path()):
        _Vetting(exercise, skip_nan=True).require_a_result(case.with_plain_call())


@contextmanager
def _running(file: Path) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            yield
    except FoldspecError as error:
        raise FoldspecError(f"{file.name}: {error}") from None


def _completed(declaration: Declaration, file: Path) -> Exercise:
    signature, source = declaration.signature, source_text(declaration.solutions["reference"], declaration.__name__)
    try:
        reference = function_in(source, signature.name, file)
    except Exception as error:
        raise FoldspecError(f"the reference does not load by itself: {located(error, str(file), file.name)}") from None
    _check_forbidden(signature.forbidden)
    signature = signature if signature.constructor is None else with_state(declaration, reference)
    for _, hook in declaration.conditions:
        hook.check(signature)
    inputs_alone = Spec(signature, "", (), (), check_values=lambda case: check_conditions(declaration, case))
    generator = generator_of(declaration, inputs_alone, source)

    def run(case: Case) -> tuple[Any, Invocation]:
        try:
            with torch.enable_grad():
                invocation = case.invocation(reference)
                return invocation.run(), invocation
        except Exception as error:
            raise FoldspecError("\n".join([_raised(error, file), *case_lines(case.with_plain_call())])) from None

    prober = Prober(signature, generator, run)
    signature = prober.outputs(declaration)
    signature = replace(signature, temporaries=prober.temporaries(signature))
    spec = with_examples(declaration, spec_of(declaration, signature))
    examples = {name: generator.on_constraints(each) for name, each in spec.examples.items()}
    return with_parts(declaration, replace(spec, examples=examples), file)


def _check_forbidden(names: tuple[str, ...]) -> None:
    homes = (torch, torch.Tensor, torch.nn, torch.nn.functional, torch.linalg, torch.fft, torch.special, torch.optim)
    known = sorted({name for home in homes for name in dir(home) if not name.startswith("_")}) if names else []
    if strays := [name for name in names if operation_named(name) not in map(operation_named, known)]:
        close = get_close_matches(strays[0].rpartition(".")[2], known, 1)
        raise FoldspecError(
            f"forbid names {strays[0]}, which torch lacks.{f' Did you mean {close[0]}?' if close else ''}"
        )


def _raised(error: Exception, file: Path) -> str:
    if isinstance(error, Misshapen):
        return f"the reference's results change their form here, or `canonical` does. {error}"
    if "in-place operation" in str(error) and "leaf" in str(error):
        return f"the reference changes its inputs ({located(error, str(file), file.name)}). {_IF_UPDATED}"
    return f"the reference raises ({located(error, str(file), file.name)}). If this case is not valid, add a condition."


class _Vetting:
    def __init__(self, exercise: Exercise, skip_nan: bool) -> None:
        self._exercise, self._skip_nan = exercise, skip_nan
        self._reference = function_in(exercise.oracle.reference_with_detours, exercise.name, exercise.file)
        self._bounded: list[tuple[Case, Expected | None]] = []

    def run(self) -> None:
        drawn = [x.with_plain_call() for x in StandardCases(self._exercise, 0).of(BY_NAME["plain"]) if x.is_small]
        cases = [*self._exercise.spec.examples.values(), *drawn]
        for case in cases:
            self.require_a_result(case)
        ordinary = [case for case in cases if case.levels.get(floats.VALUES) not in floats.EXTREME]
        # Each value of an option may lead to other operations.
        by_option = {setting: case for case in reversed(ordinary) for setting in map(repr, case.options.items())}
        for case in dict.fromkeys([*ordinary[:_BOUNDED], *by_option.values()]):
            self._require(self._bounded_fault, case)
        self._require_something_said()

    def require_a_result(self, case: Case) -> None:
        self._require(self._plain_fault, case)

    def _require(self, check: Check, case: Case) -> None:
        if fault := check(case):
            small = Shrinker(
                self._exercise, case, lambda x: (check(x) or "")[:30] == fault[:30], _SHRINKING_CALLS
            ).run()
            raise FoldspecError("\n".join([check(small) or fault, *case_lines(small)]))

    def _plain_fault(self, case: Case) -> str | None:
        given = {name: tensors.tensor_of(each) for name, each in case.stored.items()}
        try:
            results_of(self._reference, replace(case, cotangents={}), given)
            if changed := [name for name in given if not np.array_equal(given[name].numpy(), case[name])]:
                return f"the reference changes its input {changed[0]}. {_IF_UPDATED}"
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
            expected = self._derived(case)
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
        if changed := depends_on_signs(self._reference, case, expected):
            return (
                f"{changed} depends on signs that a decomposition may choose freely. Fix them, or declare canonical=."
            )
        outcome = LocalSession(self._reference, replace(case.signature, forbidden=())).call(Request(case))
        if touched := [each.message for each in outcome.problems if each.kind is Kind.TOUCHED]:
            return f"the reference changes its inputs. {touched[0]} {_IF_UPDATED}"
        results = outcome.results
        list(self._exercise.spec.regions(case, expected))
        broken = [
            x.statement
            for x in self._exercise.spec.invariants
            if not expected.is_ambiguous and x.holds(case, results) is False
        ]
        return f'the reference breaks the invariant "{broken[0]}"' if broken else None

    def _require_something_said(self) -> None:
        """A checker that cannot fail must not pass for one."""
        for dtype in self._exercise.spec.signature.float_dtypes:
            tried = [(case, expected) for case, expected in self._bounded if case.dtype == dtype]
            if (
                tried
                and not any(expected for _, expected in tried)
                and (dtype == FLOAT64.name or self._leaves_torch(tried[0][0]))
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

    def _derived(self, case: Case) -> Expected | None:
        with suppress(Imprecise):
            return derive(self._reference, case, is_calibrated=self._exercise.oracle.is_calibrated)
        return None

    def _leaves_torch(self, case: Case) -> bool:
        expected = self._derived(case.with_dtype(FLOAT64.name))
        return not expected or not expected.tolerances
