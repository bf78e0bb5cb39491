"""Whether a function can be called as its exercise says."""

import inspect
from collections.abc import Mapping
from itertools import takewhile
from typing import Any


def mismatch(function: object, name: str, interface: Mapping[str, Any]) -> str | None:
    """What is wrong with the parameters, if anything. Wrappers that take **kwargs and extra options are fine."""
    if not callable(function):
        return f"{name} is not a function."
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None
    names = [each for each in interface["parameters"] if each != "*"]
    should = f"It must take ({', '.join(interface['parameters'])})."
    parameters = signature.parameters.values()
    missing = [each for each in names if each not in signature.parameters]
    if missing and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return f"{name} has no parameter named {missing[0]}. {should}"
    for given in (names, interface["required"]):
        try:
            signature.bind(**dict.fromkeys(given))
        except TypeError as error:
            what = "by keyword" if given is names else "with its options left out"
            return f"{name} cannot be called {what}: {error}. {should}"
    positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    for found, wanted in zip(positional, takewhile("*".__ne__, interface["parameters"]), strict=False):
        if found != wanted:
            return f"{name} has {found} where {wanted} belongs. {should}"
    return None
