"""An exercise's semantics as a page of Markdown."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from foldspec.definition.exercise import Exercise
from foldspec.definition.signature import Field
from foldspec.definition.spec import Spec
from foldspec.reporting.evidence import case_lines
from foldspec.reporting.starter import kind_text
from foldspec.reporting.tracing import trace_tables
from foldspec.support.formatting import value_text


def prose(text: str) -> str:
    """What Markdown would take for emphasis or a tag stays text. Code in backticks is left as it is."""
    parts = text.split("`")
    parts[::2] = [html.escape(each, quote=False).replace("&gt;", ">").replace("*", "\\*") for each in parts[::2]]
    return "`".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        return prose(" ".join(value_text(value).splitlines())).replace("|", "\\|")

    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in [header, ["---"] * len(header), *rows])


def listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {prose(line)}" for line in lines)


def rule_sections(spec: Spec, own_sections: Sequence[str] = ()) -> list[str]:
    """All that a solution's author is told. It holds no solution and no mistake."""
    signature = spec.signature
    options = [(f"`{x.name}`", "required" if x.required else f"`{x.default!r}`", x.meaning) for x in signature.options]
    readings = [
        (f"`{each.id}`", each.reading, "yes" if each.waivable else "no") for each in spec.clauses if each.reading
    ]
    return [
        f"# {spec.name}",
        prose(spec.statement),
        "## Signature",
        f"```text\n{signature.declaration()}\n```",
        _fields("input", signature.inputs),
        *([table(("option", "default", "meaning"), options)] if options else []),
        _fields("output", signature.outputs),
        "Valid inputs:",
        listed(spec.valid_inputs),
        "Nothing else is ever passed, so a solution need not validate. It may use `torch.nn.functional`. When grading, "
        "only the standard library, torch and what torch needs can be imported.",
        *own_sections,
        "## Clauses",
        table(("clause", "points", "rule"), [(f"`{each.id}`", each.points, each.rule) for each in spec.clauses]),
        "## Readings",
        "Where the statement is silent, it is read as follows. The checker's user can switch a waivable clause off.",
        table(("clause", "reading", "waivable"), readings),
    ]


def semantics_page(exercise: Exercise, own_sections: Sequence[str] = ()) -> str:
    spec, parts = exercise.spec, rule_sections(exercise.spec, own_sections)
    if spec.invariants or spec.relations:
        parts += ["## Invariants", "These follow from the clauses. `fuzz` checks them on a candidate's own results."]
        parts += [listed(each.statement for each in spec.invariants)] if spec.invariants else []
        parts += ["Between two calls:", listed(each.statement for each in spec.relations)] if spec.relations else []
    example = next(iter(spec.examples.values()))
    parts += ["## The worked example, traced", "```text\n" + "\n".join(case_lines(example)) + "\n```"]
    parts += [f"**{each.title}**\n\n{table(each.rows[0], each.rows[1:])}" for each in trace_tables(exercise, example)]
    if mistakes := [(f"`{each.id}`", f"`{each.clause}`", each.advice()) for each in exercise.oracle.mistakes.values()]:
        parts += [
            "## Common mistakes",
            "A diagnosis names one of these.",
            table(("mistake", "clause", "hint"), mistakes),
        ]
    return "\n\n".join(parts) + "\n"


def _fields(title: str, fields: Sequence[Field]) -> str:
    rows = [(f"`{each.label}`", f"`{each.shape_text}`", kind_text(each), each.meaning) for each in fields]
    return table((title, "shape", "kind", "meaning"), rows)
