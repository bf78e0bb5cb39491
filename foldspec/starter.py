"""The file that a solution starts from."""

from foldspec.spec.signature import Signature


def preamble(signature: Signature) -> str:
    """Everything up to the function's body."""

    def listed(fields: list[tuple[str, str, str]]) -> str:
        return "".join(f"        {name} {shape}: {meaning}\n" for name, shape, meaning in fields)

    inputs = [
        (f'{entry.group}["{entry.name}"]' if entry.group else entry.name, entry.shape_text, entry.meaning)
        for entry in signature.inputs
    ]
    outputs = [(entry.name, entry.shape_text, entry.meaning) for entry in signature.outputs]
    docstring = f'    """Takes:\n{listed(inputs)}\n    Returns a dict of:\n{listed(outputs)}    """\n'
    return f"import torch\n\n\n{signature.declaration()}\n{docstring}"


def starter(signature: Signature) -> str:
    return f"{preamble(signature)}    raise NotImplementedError\n"
