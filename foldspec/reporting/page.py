"""An exercise's semantics as a page of Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from foldspec.definition.exercise import Exercise
from foldspec.definition.signature import Field, Signature
from foldspec.definition.spec import Spec
from foldspec.judging.expecting import trial_here
from foldspec.judging.trial import Trial
from foldspec.reporting.snippets import afterwards_code, call_code, returned_code
from foldspec.reporting.starter import kind_text, meaning_text
from foldspec.reporting.tracing import trace_tables
from foldspec.support.formatting import value_text

_CODE_OR_MATH = re.compile(r"(?s)(```.*?```|`[^`]*`|\$\$.*?\$\$|\$(?=\S)[^$\n]*(?<=\S)\$)")
_TAG = re.compile(r"<(?=[A-Za-z/!?])")


def prose(text: str) -> str:
    """What Markdown would take for emphasis or a tag stays text. Code and formulas are kept as they render."""
    parts = _CODE_OR_MATH.split(text)
    parts[::2] = [_TAG.sub("&lt;", re.sub(r"&(?=#?\w+;)", "&amp;", x)).replace("*", "\\*") for x in parts[::2]]
    parts[1::2] = [_TAG.sub("< ", each) if each.startswith("$") else each for each in parts[1::2]]
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        return prose(" ".join(value_text(value).splitlines())).replace("|", "\\|")

    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in [header, ["---"] * len(header), *rows])


def listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {prose(line)}" for line in lines)


def rule_sections(spec: Spec, examples: Sequence[Trial], own_sections: Sequence[str] = ()) -> list[str]:
    """All that a solution's author is told. It holds no solution and no mistake."""
    signature, about = spec.signature, spec.about
    task, _, details = spec.statement.partition("\n\n")
    options = [
        (f"`{x.name}`", "required" if x.required else f"`{x.default!r}`", x.meaning) for x in signature.passed_options
    ]
    readings = [
        (f"`{each.id}`", each.reading, "yes" if each.waivable else "no") for each in spec.clauses if each.reading
    ]
    allowed = (
        f"It may not call {', '.join(f'`{name}`' for name in signature.forbidden)}, in any spelling."
        if signature.forbidden
        else "It may use `torch.nn.functional`."
    )
    return [
        f"# {prose(about.title) or spec.name}",
        *([f"Difficulty: {prose(about.difficulty)}"] if about.difficulty else []),
        "## Task",
        prose(task),
        f"```text\n{signature.declaration()}\n```",
        *(["## Worked example", *example_parts(examples[0])] if examples else []),
        "## Parameters",
        *_fields("input", [each for each in signature.inputs if not each.state]),
        *_with_meanings(("option", "default"), options),
        *_fields("state", [each for each in signature.inputs if each.state]),
        *_fields("output", [each for each in signature.asked if each.role != "length"]),
        "## Required behaviour",
        *([prose(details)] if details else []),
        *(prose(each) for each in _how_it_is_judged(signature)),
        "Valid inputs:",
        listed(spec.valid_inputs),
        f"Nothing else is ever passed, so a solution need not validate. {allowed} When grading, "
        "only the standard library, torch and what torch needs can be imported.",
        *own_sections,
        "## Clauses",
        table(("clause", "points", "rule"), [(f"`{each.id}`", each.points, each.rule) for each in spec.clauses]),
        "## Readings",
        "Where the statement is silent, it is read as follows. The checker's user can switch a waivable clause off.",
        table(("clause", "reading", "waivable"), readings),
        *(["## Sources", listed(about.sources)] if about.sources else []),
    ]


def example_parts(trial: Trial) -> Iterator[str]:
    yield f"```python\nimport torch\n\n{call_code(trial.case)}\n```"
    if trial.case.signature.returned:
        yield from ("Expected result, up to rounding:", f"```python\n{returned_code(trial)}\n```")
    if afterwards := afterwards_code(trial):
        yield from ("Expected afterwards:", f"```python\n{afterwards}\n```")


def semantics_page(exercise: Exercise, own_sections: Sequence[str] = (), *, hints: bool = False) -> str:
    """The `hints` are the reference's steps, and the known mistakes."""
    spec = exercise.spec
    example = next(iter(spec.examples.values()))
    trial = trial_here(exercise, example)
    shown = [replace(trial, case=replace(example, signature=spec.signature))] if trial else []
    parts = rule_sections(spec, shown, own_sections)
    if spec.invariants or spec.relations:
        parts += ["## Invariants", "These follow from the clauses. `fuzz` checks them on a candidate's own results."]
        parts += [listed(each.statement for each in spec.invariants)] if spec.invariants else []
        parts += ["Between two calls:", listed(each.statement for each in spec.relations)] if spec.relations else []
    if hints:
        parts += ["## The worked example, traced"]
        parts += [f"**{x.title}**\n\n{table(x.rows[0], x.rows[1:])}" for x in trace_tables(exercise, example)]
        mistakes = [(f"`{each.id}`", f"`{each.clause}`", each.advice()) for each in exercise.oracle.mistakes.values()]
        parts += ["## Common mistakes", table(("mistake", "clause", "hint"), mistakes)] if mistakes else []
    return "\n\n".join(parts) + "\n"


def _how_it_is_judged(signature: Signature) -> Iterator[str]:
    if updated := [f"`{each.label}`" for each in signature.inputs if each.is_updated and not each.state]:
        yield f"It changes {', '.join(updated)} in place."
    if signature.constructor is not None:
        yield "It is called in both modes, `train()` and `eval()`."
    if mapped := [f"`{each.label}`" for each in signature.inputs if each.through and each.differentiable]:
        yield f"The gradients of {', '.join(mapped)} are judged along their constraints alone."
        yield "So two formulas that agree on all valid inputs both pass."
    if signature.canonical:
        yield "Results are compared after the map `canonical`, which the example shows."
    if signature.floor:
        yield "A result may always be off by {:g} of its size, plus {:g}.".format(*signature.floor)


def _fields(title: str, fields: Sequence[Field]) -> list[str]:
    rows = [(f"`{x.label}`", f"`{x.passed_shape_text}`", kind_text(x), meaning_text(x)) for x in fields]
    return _with_meanings((title, "shape", "kind"), rows)


def _with_meanings(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> list[str]:
    header += ("meaning",) * any(row[-1] for row in rows)
    return [table(header, [row[: len(header)] for row in rows])] if rows else []
