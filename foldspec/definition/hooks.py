"""Calling an author's function with whatever its parameters name."""

import inspect
import traceback
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from foldspec.definition.case import Array, Arrays, Case
from foldspec.definition.precision import FLOAT64
from foldspec.definition.signature import Signature
from foldspec.definition.validity import InvalidCase, suggestion
from foldspec.support.errors import FoldspecError


class Hook:
    """A parameter may name an input or a dict of inputs, which come as tensors, an option or an axis. `case` gets the
    whole Case, whose arrays are numpy's, and so needs no torch."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise FoldspecError(f"a function is needed here, and not {function!r:.80}")
        self.function = function

    @cached_property
    def names(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def check(self, signature: Signature, more: Collection[str] = ()) -> "Hook":
        known = [
            *signature.input,
            *signature.dicts,
            *signature.lists,
            *signature.defaults,
            *signature.axes,
            *more,
            "case",
        ]
        if strays := [name for name in self.names if name not in known]:
            raise FoldspecError(f"{self}: its parameter {strays[0]} names nothing. {suggestion(strays[0], known)}")
        return self

    def inputs_named(self, signature: Signature) -> set[str]:
        named = {field.name for field in signature.inputs if field.name in self.names or field.group in self.names}
        return {*signature.input, *signature.defaults} if "case" in self.names else named | set(self.names)

    def __call__(self, case: Case, **more: Any) -> Any:
        return self.given({name: more[name] if name in more else _value(name, case) for name in self.names})

    def given(self, values: dict[str, Any]) -> Any:
        try:
            return self.function(**{name: values[name] for name in self.names})
        except (InvalidCase, FoldspecError):
            raise
        except Exception as error:
            raise FoldspecError(f"{self} raised {error_text(error)}") from error

    def __str__(self) -> str:
        code = getattr(self.function, "__code__", None)
        return f"the function at {Path(code.co_filename).name}, line {code.co_firstlineno}" if code else "a function"


def error_text(error: BaseException) -> str:
    return next(line for line in traceback.format_exception_only(error) if not line.startswith(" ")).strip()[:300]


def as_array(values: Any) -> Array:
    return np.asarray(values.numpy(force=True) if hasattr(values, "requires_grad") else values)


def as_returned(signature: Signature, results: Arrays) -> Any:
    """As tensors, in the form in which a solution returns them."""
    tensors = {field.name: _tensor(results[field.name]) for field in signature.returned}
    forms = {"dict": tensors, "tuple": tuple(tensors.values()), "list": list(tensors.values())}
    return forms.get(signature.returns, next(iter(tensors.values()), None))


def exact_results(hook: Hook, case: Case) -> Arrays:
    """What an exact oracle gives for the case, whether it takes the case itself or its tensors."""
    if hook.names == ["case"]:
        return dict(hook(case))
    from foldspec.definition.tensors import named

    try:
        given = named(hook(case.with_dtype(FLOAT64.name)), case.signature.returned_by_the_reference)
        kinds = {
            name: FLOAT64.name if case.signature.output[name].kind == "float" else case.dtype_of(name) for name in given
        }
        return {name: as_array(each).astype(kinds[name]).reshape(case.shape_of(name)) for name, each in given.items()}
    except (ValueError, TypeError, KeyError) as error:
        raise FoldspecError(
            f"{hook} must return what the reference does, as tensors or nested lists: {error!r}"
        ) from None


def _value(name: str, case: Case) -> Any:
    signature = case.signature
    if name in case.options or name in signature.defaults:
        return case.options[name] if name in case.options else signature.defaults[name]
    if name in signature.input:
        return _tensor(case[name])
    if name in signature.dicts:
        return {key: _tensor(case[each]) for each, (group, key) in signature.places.items() if group == name}
    if name in signature.lists:
        return [_tensor(case[each]) for each, (group, _) in signature.places.items() if group == name]
    return case if name == "case" else case.sizes[name]


def _tensor(values: Array) -> Any:
    import torch

    return torch.from_numpy(np.array(values))
