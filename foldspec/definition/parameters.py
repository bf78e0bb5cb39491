"""An exercise's signature, from its function's parameters and what is declared of them."""

import inspect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from foldspec.definition.axes import names_in
from foldspec.definition.case import CALL_FIELDS
from foldspec.definition.signature import ELLIPSIS, ELLIPSIS_SHAPE, TRAINING, Field, Option, Signature
from foldspec.definition.validity import suggestion, type_name
from foldspec.support.errors import FoldspecError

Inputs = Mapping[str, Field | Mapping[str, Field] | Sequence[Field]]

# A case file has these beside the arguments.
_RESERVED = (*CALL_FIELDS, "format", "exercise", "dtype", "cotangents", "earlier", ELLIPSIS, ELLIPSIS_SHAPE)
_SETTINGS = (bool, int, float, str, type(None))


def signature_of(
    target: Any,
    inputs: Inputs,
    options: Mapping[str, Sequence[Any]],
    meanings: Mapping[str, str],
    formulas: Mapping[str, str],
) -> Signature:
    """Without its outputs, or a module's state. `formulas` give the axes that are arithmetic on options."""
    is_module = isinstance(target, type)
    parameters = parameters_of(target.forward if is_module else target, is_method=is_module)
    constructor = parameters_of(target.__init__, is_method=True) if "__init__" in vars(target) else {}
    if not isinstance(inputs, Mapping) or not inputs:
        raise FoldspecError('inputs must be a dict such as {"x": Float("B N")}')
    fields = _fields(parameters, inputs)
    axes = {name for field in fields for name in field.axis_names} - options.keys()
    others = {name: each for name, each in constructor.items() if name not in axes} | parameters
    _check_parameters(others, inputs, options)
    settings = [
        _option(x, options.get(name, ()), meanings.get(name, "")) for name, x in others.items() if name not in inputs
    ]
    if taken := [
        name for name in (*others, *(each.name for each in fields)) if name in _RESERVED + (TRAINING,) * is_module
    ]:
        raise FoldspecError(f"the name {taken[0]} is taken by the case format; give that argument another")
    settings += [Option(TRAINING, True, annotation="bool", required=True)] * is_module
    settings += [Option(ELLIPSIS_SHAPE, (-1,), annotation="tuple", required=True)] * (ELLIPSIS in axes)
    lists = tuple(name for name, each in inputs.items() if isinstance(each, list | tuple))
    signature = Signature(target.__name__, _in_order(parameters), fields, tuple(settings), (), lists=lists)
    signature = with_tied_axes(replace(signature, constructor=_in_order(constructor) if is_module else None), formulas)
    ones = {field.name: (64,) * len(field.axes) for field in fields}
    if hidden := [axis for axis in signature.axes if axis not in signature.sizes_from(ones, {})]:
        raise FoldspecError(f"no input's shape tells the size of {hidden[0]}. Make it an option, or write a number.")
    return signature


def parameters_of(function: Any, *, is_method: bool) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[is_method:])


def _in_order(parameters: Mapping[str, inspect.Parameter]) -> tuple[str, ...]:
    keywords = [name for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY]
    return (*(name for name in parameters if name not in keywords), *(["*"] if keywords else []), *keywords)


def with_updates(signature: Signature, updates: Sequence[str]) -> Signature:
    """A name may be that of a dict or a list. What is changed in place takes no part in gradients."""
    known = [*signature.input, *signature.dicts, *signature.lists]
    if strays := [name for name in updates if name not in known]:
        raise FoldspecError(f"updates names {strays[0]}, which is no input. {suggestion(str(strays[0]), known)}")
    inputs = (
        replace(x, is_updated=True, differentiable=False) if x.name in updates or x.group in updates else x
        for x in signature.inputs
    )
    return replace(signature, inputs=tuple(inputs))


def with_tied_axes(signature: Signature, formulas: Mapping[str, str] | None = None) -> Signature:
    """An option that stands in a shape is an axis too."""
    own = {axis: axis for axis in signature.axes if axis in signature.defaults}
    tied = {**dict(signature.tied), **(formulas or {}), **own}
    whole = {option.name for option in signature.options if option.annotation == "int"}
    for axis, formula in tied.items():
        if strays := [name for name in names_in(formula) if name not in whole]:
            raise FoldspecError(f"the axis {axis} needs {strays[0]} to be an option whose values are all integers")
    return replace(signature, tied=tuple(tied.items()))


def _check_parameters(parameters: Mapping[str, inspect.Parameter], inputs: Inputs, options: Mapping[str, Any]) -> None:
    for name, each in parameters.items():
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise FoldspecError(f"the parameter {each} cannot be passed by its name, as every call does")
        if name in inputs and name in options:
            raise FoldspecError(f"{name} is among both the inputs and the options")
    for name in (*inputs, *options):
        if name not in parameters:
            raise FoldspecError(f"{name} is declared, but is no parameter. {suggestion(name, parameters)}")
    for name, each in parameters.items():
        if name not in inputs and name not in options and each.default is each.empty:
            raise FoldspecError(f"the parameter {name} has no default, so it must be among the inputs or the options")


def _fields(parameters: Mapping[str, inspect.Parameter], inputs: Inputs) -> tuple[Field, ...]:
    listed = {name: each for name, each in inputs.items() if isinstance(each, list | tuple)}
    held = {name: each for name, each in inputs.items() if isinstance(each, Mapping)}
    held |= {name: {str(place): field for place, field in enumerate(each)} for name, each in listed.items()}
    uses = Counter([*parameters, *(key for each in held.values() for key in each)])
    fields = []
    for name in (name for name in parameters if name in inputs):
        for key, field in held[name].items() if name in held else [(name, inputs[name])]:
            if not isinstance(field, Field) or not isinstance(key, str):
                raise FoldspecError(
                    f'the input {key} must be a Float, Mask or Index, such as Float("B N"), not {field!r:.80}'
                )
            if name not in held:
                fields.append(replace(field, name=name, optional=parameters[name].default is None))
            elif name in listed:
                fields.append(replace(field, name=f"{name}[{key}]", group=name, key=key))
            elif uses[key] == 1:
                fields.append(replace(field, name=key, group=name))
            else:
                fields.append(replace(field, name=f"{name}_{key}", group=name, key=key))
    return tuple(fields)


def _option(parameter: inspect.Parameter, listed: Sequence[Any], meaning: str) -> Option:
    name, required = parameter.name, parameter.default is parameter.empty
    if not isinstance(listed, list | tuple | range) or (required and not listed):
        raise FoldspecError(f"the option {name} needs a list of the values to try, such as [False, True]")
    values = [*listed, *([] if required else [parameter.default])]
    if strays := [value for value in values if not _is_setting(value)]:
        raise FoldspecError(f"the option {name} can be None, a bool, number or str, or a tuple; not {strays[0]!r:.80}")
    types = dict.fromkeys(map(type_name, sorted(values, key=lambda value: value is None)))
    annotation = " | ".join(each for each in types if each != "int" or "float" not in types)
    return Option(name, values[0 if required else -1], meaning, annotation, required)


def _is_setting(value: Any) -> bool:
    return all(map(_is_setting, value)) if type(value) is tuple else type(value) in _SETTINGS and value == value
