"""Whether a function can be called as its exercise says."""

import inspect
from collections.abc import Collection
from functools import partial
from itertools import takewhile
from typing import Any

from foldspec.definition.signature import Signature


def mismatch(target: Any, name: str, signature: Signature) -> str | None:
    """What is wrong with the parameters, if anything. Wrappers that take **kwargs and extra options are fine."""
    if signature.constructor is None:
        return _mismatch(target, name, signature.parameters, signature.optional)
    if not isinstance(target, type) or not hasattr(target, "state_dict"):
        return f"{name} is not a subclass of torch.nn.Module."
    methods = {"__init__": signature.constructor, "forward": signature.parameters}
    found = (
        _mismatch(partial(getattr(target, x), None), f"{name}.{x}", y, signature.optional) for x, y in methods.items()
    )
    return next(filter(None, found), None)


def _mismatch(function: object, name: str, asked: tuple[str, ...], optional: Collection[str]) -> str | None:
    if not callable(function):
        return f"{name} is not a function."
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None
    names = [each for each in asked if each != "*"]
    should = f"It must take ({', '.join(asked)})."
    parameters = signature.parameters.values()
    missing = [each for each in names if each not in signature.parameters]
    if missing and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return f"{name} has no parameter named {missing[0]}. {should}"
    for given in (names, [each for each in names if each not in optional]):
        try:
            signature.bind(**dict.fromkeys(given))
        except TypeError as error:
            what = "by keyword" if given is names else "with its options left out"
            return f"{name} cannot be called {what}: {error}. {should}"
    positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    for found, wanted in zip(positional, takewhile("*".__ne__, asked), strict=False):
        if found != wanted:
            return f"{name} has {found} where {wanted} belongs. {should}"
    return None
