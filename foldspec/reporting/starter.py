"""The file that a solution starts from."""

from foldspec.definition.signature import Field
from foldspec.definition.spec import Spec

_PASSED = {"int32": "int32", "complex": "complex", "float": "float, 0 or 1, without a gradient"}


def preamble(spec: Spec, more: str = "") -> str:
    """Everything up to the body of the function, or of forward. Its docstring ends with `more`."""
    signature = spec.signature
    options = [f"{each.name}: {each.meaning}" for each in signature.passed_options if each.meaning]
    returns = "Returns" if signature.returns == "tensor" else f"Returns a {signature.returns} of"
    sections = {
        "Takes": [*(field_text(each) for each in signature.inputs if not each.state), *options],
        "The module holds": [field_text(each) for each in signature.inputs if each.state],
        returns: list(map(field_text, signature.returned)),
        "Changes in place": [each.label for each in signature.inputs if each.is_updated and not each.state],
        "May not call": list(signature.forbidden),
    }
    listed = (f"\n{title}:\n" + "".join(f"    {x}\n" for x in lines) for title, lines in sections.items() if lines)
    escaped = f"{spec.statement}\n{''.join(listed)}{more}".replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    docstring = f'\n"""{escaped}"""\n'
    return f"import torch\n\n\n{signature.declaration(docstring)}"


def starter(spec: Spec) -> str:
    return f"{preamble(spec)}{'    ' * (1 + (spec.signature.constructor is not None))}raise NotImplementedError\n"


def kind_text(field: Field) -> str:
    return field.fixed_dtype or _PASSED.get(field.passed_as) or {"int": "int64"}.get(field.kind, field.kind)


def field_text(field: Field) -> str:
    meaning = meaning_text(field)
    return f"{field.label} {field.passed_shape_text}, {kind_text(field)}{f': {meaning}' if meaning else ''}"


def meaning_text(field: Field) -> str:
    needs = " and ".join(f"{name} is {' or '.join(map(repr, values))}" for name, values in field.needs)
    return "; ".join(
        filter(None, [field.state, "may be None" * field.optional, needs and f"only if {needs}", field.meaning])
    )
