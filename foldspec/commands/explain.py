"""foldspec explain"""

from pathlib import Path
from typing import Annotated

import typer

from foldspec.errors import FoldspecError


def explain(
    exercise: Annotated[str | None, typer.Argument(metavar="EXERCISE", help="Its function's name.")] = None,
    clause: Annotated[str | None, typer.Argument(metavar="CLAUSE", help="A clause's id.")] = None,
    case: Annotated[Path | None, typer.Option(metavar="FILE", help="Trace a saved or hand-typed JSON case.")] = None,
    starter: Annotated[bool, typer.Option("--starter", help="Print a file to fill in.")] = False,
) -> None:
    """Read the exact semantics, or the exact answer for one input."""
    from foldspec import registry
    from foldspec.explaining import overview

    spec = registry.spec(exercise) if exercise else None
    if bool(clause) + bool(case) + starter > 1:
        raise FoldspecError("ask for one thing at a time: a clause, --case or --starter")
    if case:
        from foldspec.case_file import read_cases
        from foldspec.explaining.tracing import trace_lines

        # A failure's script has its case beside it.
        lines = trace_lines(read_cases(case.with_suffix(".json") if case.suffix == ".py" else case, exercise)[-1])
    elif spec and clause:
        from foldspec.explaining.tracing import clause_lines

        lines = clause_lines(spec, spec.clause[_clause_named(spec.name, clause)])
    elif spec and starter:
        from foldspec.starter import starter as starter_text

        lines = starter_text(spec.signature).splitlines()
    elif starter:
        raise FoldspecError(f"--starter needs an exercise: {' or '.join(registry.EXERCISES)}")
    else:
        lines = overview.exercise_lines(spec) if spec else overview.exercise_list()
    typer.echo("\n".join(lines))


def _clause_named(exercise: str, name: str) -> str:
    """A mistake's id, which a diagnosis prints, leads to the clause that it breaks."""
    from foldspec import registry
    from foldspec.spec.validity import suggestion

    clauses, mistakes = registry.spec(exercise).clause, registry.oracle(exercise).mistakes
    if name not in clauses and name not in mistakes:
        raise FoldspecError(f"{exercise} has no clause named {name}. {suggestion(name, clauses)}")
    return name if name in clauses else mistakes[name].clause
