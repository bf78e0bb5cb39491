"""Whether what a call returned has the form that its exercise asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

# A dtype and a shape. None stands for any dtype, or any length.
Form = tuple[str | None, Sequence[int | None]]
_CONTAINERS = {"dict": dict, "tuple": tuple, "list": list}


def well_formed(
    returned: object, returns: str, wanted: Mapping[str, Form], *, on_cpu: bool = True
) -> tuple[dict[str, torch.Tensor], list[str]]:
    """The outputs that have their dtype and shape, and what is wrong with the rest."""
    if returns in ("tensor", "none"):
        returned = dict.fromkeys(wanted, returned)
    elif not isinstance(returned, _CONTAINERS[returns]):
        return {}, [f"The result is of type {type(returned).__name__}, not a {returns}."]
    elif isinstance(returned, tuple | list):
        if len(returned) != len(wanted):
            return {}, [f"The result is a {returns} of {len(returned)}, not of {len(wanted)}."]
        returned = dict(zip(wanted, returned, strict=True))
    assert isinstance(returned, dict)
    extra = [repr(str(key)[:50]) for key in list(returned)[: len(wanted) + 10] if key not in wanted]
    # Beside a missing key, an extra one is the same slip.
    instead = f" It has {' and '.join(extra)}, which is not asked for." if extra else ""
    flaws = [f"The result has an extra key, {key}." for key in extra if wanted.keys() <= returned.keys()]
    outputs = {}
    for name, (dtype, shape) in wanted.items():
        value: Any = returned.get(name)
        if name not in returned:
            flaws.append(f"The result lacks the key {name}.{instead}")
        elif type(value) not in (torch.Tensor, torch.nn.Parameter):
            flaws.append(f"{name} is of type {type(value).__name__}, not a plain tensor.")
        elif value.layout != torch.strided or value.is_nested or not (value.is_cpu if on_cpu else value.is_cuda):
            flaws.append(f"{name} is not a dense tensor on the {'CPU' if on_cpu else 'GPU'}.")
        elif not _fits(value.shape, shape):
            flaws.append(f"{name} has shape {list(value.shape)}, not {str(list(shape)).replace('None', 'any')}.")
        elif dtype and value.dtype != getattr(torch, dtype):
            flaws.append(f"{name} has dtype {str(value.dtype).removeprefix('torch.')}, not {dtype}.")
        else:
            outputs[name] = value
    return outputs, flaws


def picked(returned: Any, every: Sequence[str], asked: Sequence[str]) -> Any:
    """Those that are asked for, as a dict, from a result that holds them alone or with the others."""
    if isinstance(returned, dict):
        return {key: value for key, value in returned.items() if key in asked or key not in every}
    parts = returned if isinstance(returned, tuple | list) else [returned]
    names = every if len(parts) == len(every) else asked
    return picked(dict(zip(names, parts, strict=True)), every, asked) if len(parts) == len(names) else returned


def _fits(shape: Sequence[int], wanted: Sequence[int | None]) -> bool:
    return len(shape) == len(wanted) and all(x is None or x == size for size, x in zip(shape, wanted, strict=True))
