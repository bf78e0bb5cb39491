"""Turning what a person supplies into a case, or saying which rule it breaks."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldspec.spec.case import FLOAT_DTYPES, LAYOUTS, Array, Case
from foldspec.spec.exercise import Spec
from foldspec.spec.signature import Field, Option, Signature

_ACCEPTED = {"float": ("iuf", "numbers"), "int": ("i", "integers that fit int64"), "bool": ("b", "true or false")}


class InvalidCase(ValueError):
    """The inputs lie outside the exercise's domain. The message names the field and the rule."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one, or lists them all."""
    names = list(known)
    close = difflib.get_close_matches(word, names, n=1) or [name for name in names if word and word in name]
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}."


def parse_case(signature: Signature, arguments: Mapping[str, Any], dtype: str = "float64") -> Case:
    """A case from nested lists or arrays. Tensors may stand inside their dicts or beside the options."""
    if dtype not in FLOAT_DTYPES:
        raise InvalidCase(f"dtype: must be float32 or float64, not {dtype!r}")
    flat = _flatten(signature, arguments)
    missing = [field.name for field in signature.inputs if field.name not in flat]
    if missing:
        raise InvalidCase(f"{', '.join(missing)}: missing")
    arrays = {field.name: _array(field, flat[field.name], dtype) for field in signature.inputs}
    options = {option.name: _setting(option, flat[option.name]) for option in signature.options if option.name in flat}
    return Case(signature, arrays, options)


def with_call_details(case: Case, layouts: Mapping[str, str], cotangents: Mapping[str, Any]) -> Case:
    for name, layout in layouts.items():
        if name not in case.arrays or layout not in LAYOUTS:
            raise InvalidCase(f"layouts: each maps an input to one of {', '.join(LAYOUTS)}; found {name}: {layout}")
    outputs = {field.name: field for field in case.signature.outputs if field.kind == "float"}
    for name in cotangents.keys() - outputs.keys():
        raise InvalidCase(f"cotangents: {name} is not a float output. {suggestion(name, outputs)}")
    arrays = {name: _array(outputs[name], values, case.dtype) for name, values in cotangents.items()}
    return replace(case, layouts=dict(layouts), cotangents=arrays)


def validate(spec: Spec, case: Case) -> Case:
    seen: dict[str, tuple[int, str]] = {}
    for field in spec.signature.inputs:
        shape = case[field.name].shape
        for axis, size in zip(field.axes, shape, strict=True):
            first, source = seen.setdefault(axis, (size, field.name))
            if size != first:
                raise InvalidCase(
                    f"{field.name}: must have shape {field.shape_text}, where {source} gives {axis}={first}, "
                    f"but has shape {list(shape)}"
                )
    for name, cotangent in case.cotangents.items():
        if cotangent.shape != case.output_shapes[name]:
            raise InvalidCase(f"cotangents: {name} must have its output's shape, {list(case.output_shapes[name])}")
    spec.check_values(case)
    return case


def _flatten(signature: Signature, arguments: Mapping[str, Any]) -> dict[str, Any]:
    groups = list(dict.fromkeys(signature.groups.values()))
    known = [field.name for field in signature.inputs] + list(signature.defaults)
    flat: dict[str, Any] = {}
    for key, value in arguments.items():
        if key in groups and not isinstance(value, Mapping):
            raise InvalidCase(f"{key}: must be a dict ({'; '.join(signature.dict_layout())})")
        for name, item in value.items() if key in groups else [(key, value)]:
            if name not in known:
                raise InvalidCase(f"{name}: not an argument of {signature.name}. {suggestion(name, known + groups)}")
            if name in flat:
                raise InvalidCase(f"{name}: given twice")
            flat[name] = item
    return flat


def _array(field: Field, values: Any, dtype: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InvalidCase(f"{field.name}: rows must all have the same length") from None
    if array.ndim != len(field.axes) or array.size == 0:
        raise InvalidCase(f"{field.name}: must have shape {field.shape_text}, none empty, not {list(array.shape)}")
    kinds, wanted = _ACCEPTED[field.kind]
    typed_as_bits = field.kind == "bool" and array.dtype.kind == "i" and np.isin(array, (0, 1)).all()
    if array.dtype.kind not in kinds and not typed_as_bits:
        raise InvalidCase(f"{field.name}: must hold {wanted}")
    with np.errstate(over="ignore"):
        array = array.astype(field.dtype(dtype))
    if not np.isfinite(array).all():
        raise InvalidCase(f"{field.name}: must be finite in {dtype}")
    return array


def _setting(option: Option, value: Any) -> Any:
    wanted = type(option.default)
    if type(value) is not wanted and not (wanted is float and type(value) is int):
        raise InvalidCase(f"{option.name}: must be of type {wanted.__name__}, not {value!r}")
    return value
