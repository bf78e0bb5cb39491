"""Turning what a person supplies into a case, or saying which rule it breaks."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import permutations
from math import prod
from typing import Any, get_args

import numpy as np

from foldspec.definition.axes import length
from foldspec.definition.case import (
    COTANGENT,
    LAYOUTS,
    MOST_IN_A_CASE,
    MOST_IN_A_TENSOR,
    Array,
    Autograd,
    Case,
    Company,
)
from foldspec.definition.packing import FAR_APART, Cycle
from foldspec.definition.precision import FLOAT64, PRECISIONS
from foldspec.definition.signature import ELLIPSIS, ELLIPSIS_SHAPE, OWN, TRAINING, Field, Option, Signature, with_tuples
from foldspec.definition.spec import Spec

_ACCEPTED = {"float": ("iuf", "numbers"), "int": ("i", "integers that fit int64"), "bool": ("b", "true or false")}


class InvalidCase(ValueError):
    """The inputs lie outside the exercise's domain. The message names the field and the rule."""


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that points from a mistyped name to the right one, or lists them all."""
    names = list(known)
    close = difflib.get_close_matches(word, names, 1, cutoff) or [name for name in names if word and word in name]
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}."


def parse_case(signature: Signature, arguments: Mapping[str, Any], dtype: str = FLOAT64.name) -> Case:
    """A case from nested lists or arrays. Tensors may stand inside their dicts or beside the options."""
    if dtype not in list(PRECISIONS):
        raise InvalidCase(f"dtype: must be one of {', '.join(PRECISIONS)}, not {dtype!r}")
    flat = _with_one_axis_for_the_ellipsis(signature, _flatten(signature, arguments))
    flat |= {TRAINING: flat.get(TRAINING, True)} if signature.constructor is not None else {}
    unused = {x.name for x in signature.inputs if x.state} - {x.name for x in signature.state_under(flat)}
    absent = [
        field for field in signature.inputs if (field.optional or field.name in unused) and flat.get(field.name) is None
    ]
    given = [field for field in signature.inputs if field not in absent]
    needed = [*(field.name for field in given), *(option.name for option in signature.options if option.required)]
    if missing := [name for name in needed if name not in flat]:
        raise InvalidCase(f"{', '.join(missing)}: missing")
    arrays = {field.name: _array(field, flat[field.name], dtype) for field in given}
    options = {option.name: _setting(option, flat[option.name]) for option in signature.options if option.name in flat}
    for field in absent:
        known = signature.sizes_from({name: each.shape for name, each in arrays.items()}, options)
        filler = np.clip(0, field.low, field.high) if field.low is not None or field.high is not None else 0
        arrays[field.name] = np.full(field.shape(dict.fromkeys(signature.axes, 1) | known), filler, field.dtype(dtype))
        options |= {field.name: None} if field.optional else {}
    return Case(signature, {name: arrays[name] for name in signature.input}, options).with_dtype(dtype)


def with_call_details(case: Case, layouts: Mapping[str, str], cotangents: Mapping[str, Any], **call: Any) -> Case:
    """`call` holds the other fields of `Case.call_fields`."""
    outputs = {field.name: field for field in case.signature.outputs if field.differentiable}
    if strays := [name for name in cotangents if name not in outputs]:
        raise InvalidCase(f"cotangents: {strays[0]} is not an output with gradients. {suggestion(strays[0], outputs)}")
    arrays = {name: _array(outputs[name], values, case.dtype) for name, values in cotangents.items()}
    tensors = {**case.arrays, **{COTANGENT + name: values for name, values in arrays.items()}}
    for name, layout in layouts.items():
        if name not in tensors or layout not in (*layouts_for(tensors[name].ndim), FAR_APART):
            choices = f"{', '.join(LAYOUTS)} or permuted-AXES"
            raise InvalidCase(f"layouts: each maps an input to one of {choices}; found {name}: {layout}")
    _check_call(case, call)
    call["frozen"] = tuple(call.get("frozen", ()))
    return replace(case, layouts=dict(layouts), cotangents=arrays, **call)


def layouts_for(rank: int) -> list[str]:
    """Every way to lay out a tensor with so many axes, other than the contiguous one."""
    orders = list(permutations(range(rank)))[1:-1]
    return [*LAYOUTS, *("permuted-" + "".join(map(str, order)) for order in orders)]


def _check_call(case: Case, call: Mapping[str, Any]) -> None:
    frozen, aliases, others = call.get("frozen", ()), call.get("aliases", {}), call.get("other_options", {})
    if not isinstance(frozen, list | tuple) or any(name not in case.trainable for name in frozen):
        raise InvalidCase(f"frozen: must list some of {', '.join(case.trainable)}")
    if not isinstance(aliases, Mapping):
        raise InvalidCase("aliases: must be a JSON object")
    if not isinstance(others, Mapping) or others.keys() - case.signature.defaults.keys():
        raise InvalidCase(f"other_options: must be a JSON object with some of {', '.join(case.signature.defaults)}")
    for name, other in aliases.items():
        known = name in case.arrays and other in list(case.arrays) and other not in aliases
        if not known or case[name].dtype != case[other].dtype or not np.array_equal(case[name], case[other]):
            raise InvalidCase(f"aliases: each maps an input to another with the same values; found {name}: {other}")
    for key, choices in (("autograd", get_args(Autograd)), ("company", get_args(Company))):
        if call.get(key, "") not in choices:
            raise InvalidCase(f"{key}: must be one of {', '.join(choices[1:])}")


def is_valid(spec: Spec, case: Case) -> bool:
    try:
        validate(spec, case)
    except InvalidCase:
        return False
    return True


def validate(spec: Spec, case: Case) -> Case:
    signature = spec.signature
    for field in signature.inputs:
        if (shape := case.stored[field.name].shape) != field.shape(case.sizes) or not all(shape):
            formulas = "".join(f", and {axis} = {formula}" for axis, formula in signature.tied if axis != formula)
            raise InvalidCase(
                f"{field.name}: must have shape {field.shape_text}, where the rest gives {case.sizes_text}{formulas}, "
                f"but has shape {list(shape)}"
            )
    if empty := [name for name, shape in case.output_shapes.items() if min(shape, default=1) < 1]:
        raise InvalidCase(f"{empty[0]} would be empty at {case.sizes_text}")
    if case.elements > MOST_IN_A_CASE:
        raise InvalidCase(f"its inputs and outputs have more than {MOST_IN_A_CASE:,} elements")
    for name, cotangent in case.cotangents.items():
        if cotangent.shape != case.output_shapes[name]:
            raise InvalidCase(f"cotangents: {name} must have its output's shape, {list(case.output_shapes[name])}")
    for field in signature.inputs:
        if field.low is not None or field.high is not None:
            _check_range(field, case)
    spec.check_values(case)
    return case


def _check_range(field: Field, case: Case) -> None:
    stored = case.stored[field.name]
    values = stored.pattern if isinstance(stored, Cycle) else stored
    least, most = values.min(), values.max()
    below = length(field.below, case.sizes) if field.below else np.inf
    low, high = -np.inf if field.low is None else field.low, np.inf if field.high is None else field.high
    if least < low or most > high or most >= below:
        bounds = f"[{low}, {below})" if field.below else f"[{low}, {high}]"
        raise InvalidCase(f"{field.name}: must lie in {bounds}, but one is {least if least < low else most}")


def _flatten(signature: Signature, arguments: Mapping[str, Any]) -> dict[str, Any]:
    groups, names = signature.dicts, {place: name for name, place in signature.places.items()}
    known = [*signature.input, *signature.defaults]
    flat: dict[str, Any] = {}
    for key, value in arguments.items():
        if key in signature.lists and isinstance(value, list | tuple):
            flat |= {f"{key}[{place}]": item for place, item in enumerate(value)}
            continue
        if key == "state_dict" and signature.constructor is not None and isinstance(value, Mapping):
            flat |= _flatten(signature, {f"{OWN}{name}": item for name, item in value.items()})
            continue
        if key in groups and not isinstance(value, Mapping):
            raise InvalidCase(f"{key}: must be a dict ({'; '.join(signature.dict_layout())})")
        for inner, item in value.items() if key in groups else [(key, value)]:
            name = names.get((key, inner), inner)
            if name not in known:
                raise InvalidCase(f"{name}: not an argument of {signature.name}. {suggestion(name, known + groups)}")
            if name in flat:
                raise InvalidCase(f"{name}: given twice")
            flat[name] = item
    return flat


def _with_one_axis_for_the_ellipsis(signature: Signature, flat: dict[str, Any]) -> dict[str, Any]:
    """Unless a case says how that axis is split, its tensors stand as the function takes them."""
    if ELLIPSIS not in signature.axes or ELLIPSIS_SHAPE in flat:
        return flat
    shapes = set[tuple[int, ...]]()
    for field in (x for x in signature.inputs if ELLIPSIS in x.axes and flat.get(x.name) is not None):
        array, place = _numbers(field, flat[field.name]), field.axes.index(ELLIPSIS)
        end = max(place + array.ndim - len(field.axes) + 1, place)
        shapes.add(array.shape[place:end])
        flat[field.name] = array.reshape(*array.shape[:place], prod(array.shape[place:end]), *array.shape[end:])
    if len(shapes) > 1:
        raise InvalidCase(f"... must be the same in every tensor, and is {' and '.join(str(list(x)) for x in shapes)}")
    shape = shapes.pop() if shapes else (1,)
    return flat | {ELLIPSIS_SHAPE: (-1, *shape[1:]) if shape else ()}


def _numbers(field: Field, values: Any) -> Array:
    try:
        array = np.asarray(values.tolist() if hasattr(values, "requires_grad") else values)
    except ValueError:
        raise InvalidCase(f"{field.name}: rows must all have the same length") from None
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" and field.passed_as else array


def _repeating(field: Field, given: Mapping[str, Any], dtype: str) -> Array:
    shape: Any = given.get("shape")
    core = given.get("core", shape)

    def is_shape(sizes: Any) -> bool:
        return (
            isinstance(sizes, list) and len(sizes) == len(field.axes) and all(type(n) is int and n > 0 for n in sizes)
        )

    if given.keys() - {"core"} != {"shape", "repeat"} or not is_shape(shape) or not is_shape(core):
        raise InvalidCase(
            f'{field.name}: must be a nested list, or hold "shape", which is {field.shape_text}, and "repeat"'
        )
    if any(inner not in (1, outer) for inner, outer in zip(core, shape, strict=True)):
        raise InvalidCase(f"{field.name}: each size of core must be 1 or that of shape")
    if prod(shape) > MOST_IN_A_TENSOR:
        raise InvalidCase(f"{field.name}: has more than {MOST_IN_A_TENSOR:,} elements")
    pattern = _array(replace(field, name=f"{field.name}: repeat", axes=("n",)), given["repeat"], dtype)
    return Cycle(pattern[: prod(core)], tuple(core), tuple(shape)).array()


def _array(field: Field, values: Any, dtype: str) -> Array:
    if isinstance(values, Mapping):
        return _repeating(field, values, dtype)
    array = _numbers(field, values)
    if array.ndim != len(field.axes) or array.size == 0:
        raise InvalidCase(f"{field.name}: must have shape {field.shape_text}, none empty, not {list(array.shape)}")
    kinds, wanted = _ACCEPTED[field.kind]
    typed_as_bits = field.kind == "bool" and array.dtype.kind in "if" and np.isin(array, (0, 1)).all()
    if array.dtype.kind not in kinds and not typed_as_bits:
        raise InvalidCase(f"{field.name}: must hold {wanted}")
    with np.errstate(over="ignore"):
        array = array.astype(field.dtype(dtype))
    if field.kind == "float" and not (np.abs(array) <= PRECISIONS[dtype].most_finite).all():
        raise InvalidCase(f"{field.name}: must be finite in {dtype}")
    return array


def _setting(option: Option, value: Any) -> Any:
    value, wanted = with_tuples(value), option.annotation.split(" | ")
    if type_name(value) not in wanted and not ("float" in wanted and type(value) is int):
        raise InvalidCase(f"{option.name}: must be of type {option.annotation}, not {value!r}")
    return value


def type_name(value: Any) -> str:
    return "None" if value is None else type(value).__name__
