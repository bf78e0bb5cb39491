"""foldspec explain"""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldspec.commands import options
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from foldspec.definition.exercise import Exercise
    from foldspec.definition.spec import Spec


def explain(
    exercise: Annotated[
        str | None, typer.Argument(metavar="EXERCISE", help="A built-in function's name, or an exercise's file.")
    ] = None,
    clause: Annotated[str | None, typer.Argument(metavar="CLAUSE", help="The id of a clause or of a mistake.")] = None,
    case: Annotated[Path | None, typer.Option(metavar="FILE", help="Trace a saved or hand-typed JSON case.")] = None,
    starter: Annotated[bool, typer.Option("--starter", help="Print a file to fill in.")] = False,
    page: Annotated[bool, typer.Option("--page", help="Print the semantics as a page of Markdown.")] = False,
    hints: Annotated[
        bool, typer.Option("--hints", help="With --page: add the reference's steps and the known mistakes.")
    ] = False,
    layout: options.Layout = None,
) -> None:
    """Read the exact semantics, or the exact answer for one input."""
    from foldspec.authoring import registry
    from foldspec.definition.layout import laid_out
    from foldspec.reporting import overview
    from foldspec.reporting.starter import starter as starter_text

    def seen(spec: "Spec") -> "Spec":
        return replace(spec, signature=laid_out(spec.signature, layout or []))

    if sum(map(bool, (clause, case, starter, page))) > 1:
        raise FoldspecError("ask for one thing at a time: a clause, --case, --starter or --page")
    if hints and not page:
        raise FoldspecError("--hints adds to the page, so it needs --page")
    if case:
        lines = _traced(registry.exercise(exercise) if exercise else None, options.case_file(case))
    elif not exercise:
        if starter or page or layout:
            raise FoldspecError(f"name an exercise: {', '.join(registry.BUILT_IN)}, or the file of one")
        lines = overview.exercise_list(registry.specs())
    elif clause:
        lines = _clause_lines(registry.exercise(exercise), clause)
    elif page:
        from foldspec.reporting.page import semantics_page

        whole = registry.exercise(exercise)
        lines = semantics_page(replace(whole, spec=seen(whole.spec)), hints=hints).splitlines()
    else:
        spec = seen(registry.spec(exercise))
        lines = starter_text(spec).splitlines() if starter else overview.exercise_lines(spec, shlex.quote(exercise))
    typer.echo("\n".join(lines))


def _traced(exercise: "Exercise | None", path: Path) -> list[str]:
    from foldspec.authoring import registry
    from foldspec.definition.case_file import read_cases
    from foldspec.reporting.tracing import trace_lines

    case = read_cases(path, [exercise.spec] if exercise else registry.specs())[-1]
    return trace_lines(exercise or registry.exercise_of(case), case)


def _clause_lines(exercise: "Exercise", name: str) -> list[str]:
    """A mistake's id, which a diagnosis prints, leads to the clause that it breaks."""
    from foldspec.definition.validity import suggestion
    from foldspec.reporting.tracing import clause_lines

    clauses, mistakes = exercise.spec.clause, exercise.oracle.mistakes
    if name not in clauses and name not in mistakes:
        raise FoldspecError(f"{exercise.name} has no clause named {name}. {suggestion(name, clauses)}")
    return clause_lines(exercise, clauses[name if name in clauses else mistakes[name].clause])
