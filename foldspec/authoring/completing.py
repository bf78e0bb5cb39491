"""An exercise's oracle and generator, from its declaration."""

import inspect
import sys
import tokenize
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import GRADIENT, Arrays, Case
from foldspec.definition.declaration import Declaration
from foldspec.definition.exercise import Exercise
from foldspec.definition.hooks import Hook, as_array, exact_results
from foldspec.definition.mistake import Edits, Mistake, apply_edits
from foldspec.definition.oracle import Oracle
from foldspec.definition.sources import source_of
from foldspec.definition.spec import Spec
from foldspec.definition.table import Table
from foldspec.definition.validity import suggestion
from foldspec.generation.derived.generator import generator_of
from foldspec.judging.reference_service import function_in
from foldspec.support.errors import FoldspecError
from foldspec.support.parsing import parse

# Unless its author says otherwise, an exact oracle judges cases of up to this many elements.
_AFFORDABLE = 2000


def with_parts(declaration: Declaration, spec: Spec, file: Path | None) -> Exercise:
    hooks, signature = declaration.hooks, spec.signature
    solutions = {name: source_text(each, spec.name) for name, each in declaration.solutions.items()}
    reference, exact = solutions["reference"], hooks["exact"].check(signature) if "exact" in hooks else None
    _check_edits("a detour", reference, declaration.detours)
    affords: Callable[[Case], bool] = hooks["affords"].check(signature) if "affords" in hooks else _is_affordable
    oracle = Oracle(
        solutions,
        {name: _mistake(spec, reference, *each, file) for name, each in declaration.mistakes.items()},
        declaration.detours,
        exact=partial(exact_results, exact) if exact else lambda case: {},
        affords=affords if exact else lambda case: False,
        trace=partial(_own_trace, hooks["trace"], exact) if "trace" in hooks else partial(_trace, reference, file),
        equivalent=declaration.equivalents,
        is_calibrated=declaration.is_calibrated,
    )
    return Exercise(spec, oracle, generator_of(declaration, spec, reference), file)


def source_text(solution: Callable[..., Any] | Path, exercise: str) -> str:
    if not isinstance(solution, Path):
        return source_of(solution, exercise)
    try:
        with tokenize.open(solution) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise FoldspecError(f"cannot read the solution {solution.name}: {error}") from None


def _mistake(
    spec: Spec, reference: str, mistake: Mistake, functions: list[Callable[..., Any]], file: Path | None
) -> Mistake:
    clause = mistake.clause or next(each for each in spec.clause if each not in general.ALL)
    if clause not in spec.clause:
        raise FoldspecError(
            f"the mistake {mistake.id} names {clause}, which is no clause. {suggestion(clause, spec.clause)}"
        )
    if not mistake.forms and not functions:
        raise FoldspecError(f"the mistake {mistake.id} has no form: give it edits, or put it on a function")
    # Tests hold the built-in catalogues to this, and parsing hundreds of forms would slow every run.
    for edits in mistake.forms if file else ():
        _check_edits(f"the mistake {mistake.id}", reference, dict(edits))  # type: ignore[arg-type]
    return replace(mistake, clause=clause, forms=[*mistake.forms, *(source_of(each, spec.name) for each in functions)])


def _check_edits(what: str, reference: str, edits: Edits) -> None:
    try:
        parse(apply_edits(reference, edits))
    except (LookupError, SyntaxError, TypeError) as error:
        raise FoldspecError(f"{what} does not fit: {error}") from None


def _is_affordable(case: Case) -> bool:
    return case.elements <= _AFFORDABLE


def _own_trace(trace: Hook, exact: Hook | None, case: Case) -> list[Table]:
    return [*trace(case), *_gradients(case, exact_results(exact, case) if exact and case.cotangents else {})]


def _trace(reference: str, file: Path | None, case: Case) -> list[Table]:
    """Each tensor that the reference has named by the time it returns, in float64."""
    from foldspec.numerics.reference import inputs_of, results_of

    function, steps = function_in(reference, case.signature.name, file), dict[str, Any]()

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame.f_code is getattr(
            inspect.unwrap(getattr(function, "forward", function)), "__code__", None
        ):
            steps.update(frame.f_locals)

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        results = {name: each.numpy() for name, each in results_of(function, case, inputs_of(case)).items()}
    finally:
        sys.setprofile(before)
    named = [
        (name, as_array(x)) for name, x in steps.items() if hasattr(x, "requires_grad") and name not in case.arrays
    ]
    tables = [Table("Steps of the reference", [("name", "last value"), *named])] if named else []
    outputs = Table("Outputs", [("output", "value"), *((name, results[name]) for name in case.output_shapes)])
    return [*tables, outputs, *_gradients(case, results)]


def _gradients(case: Case, results: Arrays) -> list[Table]:
    rows = [(name, np.asarray(results[GRADIENT + name])) for name in case.differentiated if GRADIENT + name in results]
    return [Table("Gradients", [("input", "gradient"), *rows])] if rows else []
