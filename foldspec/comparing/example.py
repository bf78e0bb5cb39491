"""One example call as a function with named parameters, which calls a reference or a candidate in that way."""

import inspect
import keyword
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from foldspec.definition.signature import literal
from foldspec.definition.torch_private import tree_leaves, tree_map_only
from foldspec.support.errors import FoldspecError

# The generated function's names for what it calls, and for the parameters of a module.
TARGET, STATE = "reference", "module_parameters"
_PLAIN = (bool, int, float, str, type(None))


class ExampleCall:
    """`arguments` are by name, and `tensors` by the path to each, such as `masks["selected"]`."""

    def __init__(self, reference: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.name, self._keywords = name, list(kwargs)
        self._positional = _names_of(reference, len(args), taken=[name, TARGET, STATE, "torch", *kwargs])
        self.arguments = dict(zip(self._positional, args, strict=True)) | dict(kwargs)
        self.options = {name: value for name, value in self.arguments.items() if _is_an_option(value)}
        self._is_a_module = isinstance(reference, nn.Module)
        state = dict(reference.named_parameters()) if self._is_a_module else {}
        self.arguments |= {STATE: state} if state else {}
        self.tensors: dict[str, Tensor] = {}
        for name, value in (each for each in self.arguments.items() if each[0] not in self.options):
            self.tensors |= _tensors_in(name, value)
        if not self.tensors:
            raise FoldspecError("compare needs an example call with a tensor, as in compare(reference, candidate, x)")

    def with_tensors(self, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        paths = iter(self.tensors)
        return tree_map_only(Tensor, lambda _: tensors[next(paths)], self.arguments)  # type: ignore[no-any-return]

    def source(self) -> str:
        later = [*self._keywords, *[STATE] * (STATE in self.arguments)]
        parameters = ", ".join([*self._positional, *["*"] * bool(later), *later])
        lines = [f"def {self.name}({parameters}):"]
        if not self._is_a_module:
            passed = ", ".join([*self._positional, *(f"{name}={name}" for name in self._keywords)])
            return f"{lines[0]}\n    return {TARGET}({passed})\n"
        first = next((path for path, each in self.tensors.items() if each.is_floating_point()), None)
        cast = f"each.to({first}.dtype, copy=True) if each.is_floating_point() else " if first else ""
        positional = "".join(f"{name}, " for name in self._positional)
        keywords = ", ".join(f"{name!r}: {name}" for name in self._keywords)
        state = f"{STATE} | buffers" if STATE in self.arguments else "buffers"
        lines += [
            f"    buffers = {{name: {cast}each.clone() for name, each in {TARGET}.named_buffers()}}",
            f"    return torch.func.functional_call({TARGET}, {state}, ({positional.strip()}), {{{keywords}}})",
        ]
        return "\n".join(lines) + "\n"

    def calling(self, target: Any) -> Callable[..., Any]:
        if self._is_a_module and not isinstance(target, nn.Module) and STATE in self.arguments:
            raise FoldspecError("the reference is a module with parameters, so the candidate must be one too")
        if not self._is_a_module and isinstance(target, nn.Module) and list(target.parameters()):
            raise FoldspecError("the candidate is a module with parameters, so the reference must be one too")
        names: dict[str, Any] = {"torch": torch, TARGET: _as_a_module(target) if self._is_a_module else target}
        exec(compile(self.source(), "<frozen compare>", "exec"), names)
        function, own = names[self.name], self._own_names(target)

        def call(**arguments: Any) -> Any:
            renamed = {STATE: {own[name]: each for name, each in arguments[STATE].items()}} if own else {}
            return function(**arguments | renamed)

        call.__name__ = self.name
        return call

    def _own_names(self, target: Any) -> dict[str, str]:
        """Parameters are matched by name or, if those differ, in their order."""
        if STATE not in self.arguments:
            return {}
        state, own = self.arguments[STATE], dict(target.named_parameters())
        names = list(state if own.keys() == state.keys() else own)
        if [each.shape for each in state.values()] != [own[name].shape for name in names]:
            forms = ([f"{name} {list(each.shape)}" for name, each in part.items()] for part in (state, own))
            reference, candidate = (", ".join(each) or "none" for each in forms)
            raise FoldspecError(f"the reference has the parameters {reference}, and the candidate has {candidate}")
        return dict(zip(state, names, strict=True))


def option_text(value: Any) -> str:
    return literal(tuple(value) if isinstance(value, list | tuple) else value)


def is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _as_a_module(target: Any) -> nn.Module:
    if isinstance(target, nn.Module):
        return target
    module = nn.Module()
    module.forward = target
    return module


def _names_of(reference: Any, count: int, taken: Sequence[str]) -> list[str]:
    own: list[str] = []
    # Some of torch's functions have no signature.
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(reference.forward if isinstance(reference, nn.Module) else reference).parameters
        own = [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL]
    return [own[x] if x < len(own) and own[x] not in taken else f"argument_{x + 1}" for x in range(count)]


def _is_an_option(value: Any) -> bool:
    return all(type(each) in _PLAIN for each in (value if isinstance(value, list | tuple) else [value]))


def _tensors_in(name: str, value: Any) -> dict[str, Tensor]:
    if isinstance(value, Tensor):
        return {name: value}
    held = value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list | tuple) else {}
    if not held or not all(isinstance(each, Tensor) for each in held.values()) or len(tree_leaves(value)) != len(held):
        raise FoldspecError(
            f"{name} is of type {type(value).__name__}. compare takes tensors, dicts or lists of them, numbers and "
            "text; bind anything else to both functions with functools.partial"
        )
    return {f"{name}[{key!r}]": each for key, each in held.items()}
