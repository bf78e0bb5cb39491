"""Whether a function can be called as its exercise says."""

import inspect
from collections.abc import Sequence


def mismatch(function: object, name: str, required: Sequence[str], optional: Sequence[str]) -> str | None:
    """What is wrong with the parameters, if anything. Wrappers that take **kwargs and extra options are fine."""
    if not callable(function):
        return f"{name} is not a function."
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None
    names = [*required, *optional]
    should = f"It must take ({', '.join(names)})."
    parameters = signature.parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        for missing in (wanted for wanted in names if wanted not in signature.parameters):
            return f"{name} has no parameter named {missing}. {should}"
    for given in (names, required):
        try:
            signature.bind(**dict.fromkeys(given))
        except TypeError as error:
            what = "by keyword" if given is names else "with its options left out"
            return f"{name} cannot be called {what}: {error}. {should}"
    positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    for found, wanted in zip(positional, names, strict=False):
        if found != wanted:
            return f"{name} has {found} where {wanted} belongs. {should}"
    return None
