"""What `explain` prints of the exercises themselves. It needs the specification alone."""

from collections.abc import Iterable

from foldspec.definition.signature import Field
from foldspec.definition.spec import Clause, Spec
from foldspec.reporting.starter import kind_text, meaning_text
from foldspec.support.formatting import aligned, wrapped


def exercise_list(specs: Iterable[Spec]) -> list[str]:
    lines = [line for spec in specs for line in (spec.name, *wrapped("  ", spec.summary), "")]
    return [*lines, "Next: foldspec explain EXERCISE [CLAUSE], or foldspec new NAME for an exercise of your own"]


def marks(clause: Clause) -> str:
    found = [mark for mark, applies in (("reading", clause.reading), ("waivable", clause.waivable)) if applies]
    return f" ({', '.join(found)})" if found else ""


def exercise_lines(spec: Spec, argument: str) -> list[str]:
    """`argument` is how the command line names the exercise."""
    signature, width = spec.signature, max(map(len, spec.clause)) + 2
    sections = {
        "Inputs": _field_lines(signature.inputs),
        "Options": aligned(
            [
                (each.name, "required" if each.required else repr(each.default), each.meaning)
                for each in signature.passed_options
            ],
            "  ",
        ),
        "Outputs": _field_lines(each for each in signature.outputs if each.role != "length"),
        "Valid inputs": [line for rule in spec.valid_inputs for line in wrapped("  ", rule)],
        "Clauses": [line for each in spec.clauses for line in wrapped(f"  {each.id:{width}}", each.rule + marks(each))],
    }
    body = [line for title, lines in sections.items() if lines for line in (title, *lines, "")]
    legend = "A reading settles what the statement leaves open. --waive switches off a waivable clause."
    footer = f"Next: foldspec explain {argument} CLAUSE, or --starter for a file to fill in"
    return [spec.statement, "", signature.declaration(), "", *body, legend, footer]


def _field_lines(fields: Iterable[Field]) -> list[str]:
    return aligned([(each.label, each.passed_shape_text, kind_text(each), meaning_text(each)) for each in fields], "  ")
