"""The file that a solution starts from."""

from foldspec.spec.signature import Signature


def preamble(signature: Signature) -> str:
    """Everything up to the function's body."""
    inputs, outputs = (
        "".join(f"        {field.label} {field.shape_text}: {field.meaning}\n" for field in fields)
        for fields in (signature.inputs, signature.outputs)
    )
    docstring = f'    """Takes:\n{inputs}\n    Returns a dict of:\n{outputs}    """\n'
    return f"import torch\n\n\n{signature.declaration()}\n{docstring}"


def starter(signature: Signature) -> str:
    return f"{preamble(signature)}    raise NotImplementedError\n"
