"""What `explain` prints of the exercises themselves. It needs the specification alone."""

from foldspec import registry
from foldspec.formatting import aligned, wrapped
from foldspec.spec.exercise import Clause, Spec


def exercise_list() -> list[str]:
    lines = [line for spec in registry.specs() for line in (spec.name, *wrapped("  ", spec.summary), "")]
    return [*lines, "Next: foldspec explain EXERCISE [CLAUSE]"]


def marks(clause: Clause) -> str:
    found = ["reading"] * bool(clause.reading) + ["waivable"] * clause.waivable
    return f" ({', '.join(found)})" if found else ""


def exercise_lines(spec: Spec) -> list[str]:
    signature, width = spec.signature, max(map(len, spec.clause)) + 2
    sections = {
        "Inputs": aligned([(each.label, each.shape_text, each.kind, each.meaning) for each in signature.inputs], "  "),
        "Options": aligned([(each.name, repr(each.default), each.meaning) for each in signature.options], "  "),
        "Outputs": aligned([(each.name, each.shape_text, each.kind, each.meaning) for each in signature.outputs], "  "),
        "Valid inputs": [line for rule in spec.valid_inputs for line in wrapped("  ", rule)],
        "Clauses": [line for each in spec.clauses for line in wrapped(f"  {each.id:{width}}", each.rule + marks(each))],
    }
    body = [line for title, lines in sections.items() if lines for line in (title, *lines, "")]
    footer = f"Next: foldspec explain {spec.name} CLAUSE, or --starter for a file to fill in"
    return [spec.summary, "", signature.declaration(), "", *body, footer]
