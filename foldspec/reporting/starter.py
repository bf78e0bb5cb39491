"""The file that a solution starts from."""

import textwrap

from foldspec.definition.signature import Field
from foldspec.definition.spec import Spec


def preamble(spec: Spec, more: str = "") -> str:
    """Everything up to the function's body. Its docstring ends with `more`."""
    signature = spec.signature
    inputs, outputs = (
        "".join(f"    {field_text(each)}\n" for each in fields) for fields in (signature.inputs, signature.outputs)
    )
    options = "".join(f"    {each.name}: {each.meaning}\n" for each in signature.options if each.meaning)
    returns = {"dict": "Returns a dict of", "tuple": "Returns a tuple of", "tensor": "Returns"}[signature.returns]
    text = f"{spec.statement}\n\nTakes:\n{inputs}{options}\n{returns}:\n{outputs}{more}"
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return f'import torch\n\n\n{signature.declaration()}\n    """{textwrap.indent(escaped, "    ").lstrip()}    """\n'


def starter(spec: Spec) -> str:
    return f"{preamble(spec)}    raise NotImplementedError\n"


def kind_text(field: Field) -> str:
    return field.fixed_dtype or {"int": "int64"}.get(field.kind, field.kind)


def field_text(field: Field) -> str:
    return f"{field.label} {field.shape_text}, {kind_text(field)}{f': {field.meaning}' if field.meaning else ''}"
