"""What `explain` prints of a case or a clause, computed by the oracle."""

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.spec import Clause
from foldspec.definition.table import Table
from foldspec.judging.expecting import trial_here
from foldspec.reporting.evidence import case_lines
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import aligned, wrapped

MAX_INPUTS, MAX_OUTPUTS = 200_000, 5_000_000
_MOST_ROWS = 400


def trace_tables(exercise: Exercise, case: Case) -> list[Table]:
    if case.input_elements > MAX_INPUTS or case.output_elements > MAX_OUTPUTS:
        raise FoldspecError(f"a case can be traced up to {MAX_INPUTS:,} input and {MAX_OUTPUTS:,} output elements")
    with np.errstate(all="ignore"):
        return exercise.oracle.trace(case)


def trace_lines(exercise: Exercise, case: Case) -> list[str]:
    lines = case_lines(case)
    for table in trace_tables(exercise, case):
        more = len(table.rows) - 1 - _MOST_ROWS
        lines += ["", table.title, *aligned(table.rows[: _MOST_ROWS + 1], "  ")]
        lines += [f"  and {more:,} more rows"] if more > 0 else []
    return lines


def clause_lines(exercise: Exercise, clause: Clause) -> list[str]:
    spec = exercise.spec
    lines = wrapped(f"{clause.id}   ", clause.rule)
    if clause.reading:
        lines += ["", *wrapped("Reading: ", clause.reading)]
    if clause.waivable:
        lines += ["", f"It is enforced by default; --waive {clause.id} switches it off."]
    if example := clause.example or next((name for name in spec.examples if _shows(exercise, name, clause)), None):
        lines += ["", f"Example: {example}", *trace_lines(exercise, spec.examples[example])]
    breaking = [
        mistake
        for mistake in exercise.oracle.mistakes.values()
        if clause.id in (mistake.clause, spec.clause[mistake.clause].within)
    ]
    if breaking:
        width = max(len(mistake.id) for mistake in breaking) + 2
        lines += ["", "Mistakes that break it"]
        lines += [line for mistake in breaking for line in wrapped(f"  {mistake.id:{width}}", mistake.advice())]
    return lines


def _shows(exercise: Exercise, example: str, clause: Clause) -> bool:
    trial = trial_here(exercise, exercise.spec.examples[example]) if clause.id not in general.ALL else None
    return not trial or clause.id in trial.clauses
