"""What `explain` prints of a case or a clause, computed by the oracle."""

import numpy as np

from foldspec import registry
from foldspec.errors import FoldspecError
from foldspec.formatting import aligned, wrapped
from foldspec.judging.evidence import case_lines
from foldspec.spec.case import GRADIENT, Case
from foldspec.spec.exercise import Clause, Spec
from foldspec.spec.table import Table

MAX_INPUTS, MAX_OUTPUTS = 200_000, 5_000_000
_MOST_ROWS = 400


def trace_tables(case: Case) -> list[Table]:
    if case.input_elements > MAX_INPUTS or case.output_elements > MAX_OUTPUTS:
        raise FoldspecError(f"a case can be traced up to {MAX_INPUTS:,} input and {MAX_OUTPUTS:,} output elements")
    oracle = registry.oracle(case.signature.name)
    with np.errstate(all="ignore"):
        tables = oracle.trace(case)
        if case.cotangents:
            exact = oracle.exact(case)
            rows = [(name, exact[GRADIENT + name]) for name in case.differentiated]
            tables.append(Table("Gradients", [("input", "gradient"), *rows]))
    return tables


def trace_lines(case: Case) -> list[str]:
    lines = case_lines(case)
    for table in trace_tables(case):
        more = len(table.rows) - 1 - _MOST_ROWS
        lines += ["", table.title, *aligned(table.rows[: _MOST_ROWS + 1], "  ")]
        lines += [f"  and {more:,} more rows"] if more > 0 else []
    return lines


def clause_lines(spec: Spec, clause: Clause) -> list[str]:
    lines = wrapped(f"{clause.id}   ", clause.rule)
    if clause.reading:
        lines += ["", *wrapped("Reading: ", clause.reading)]
    if clause.waivable:
        lines += ["", f"It is enforced by default; --waive {clause.id} switches it off."]
    example = clause.example or next(iter(spec.examples))
    lines += ["", f"Example: {example}", *trace_lines(spec.examples[example])]
    breaking = [
        mistake
        for mistake in registry.oracle(spec.name).mistakes.values()
        if clause.id in (mistake.clause, spec.clause[mistake.clause].within)
    ]
    if breaking:
        width = max(len(mistake.id) for mistake in breaking) + 2
        lines += ["", "Mistakes that break it"]
        lines += [line for mistake in breaking for line in wrapped(f"  {mistake.id:{width}}", mistake.advice)]
    return lines
