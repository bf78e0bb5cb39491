"""All that the engine needs of an exercise's inputs, from its declaration."""

import ast
from dataclasses import fields, replace
from math import prod
from typing import Any

from foldspec.cases import sizes
from foldspec.cases.derived import floats
from foldspec.cases.derived.building import Builder
from foldspec.cases.derived.peaks import peaks_of
from foldspec.definition.case import SMALL
from foldspec.definition.declaration import Declaration
from foldspec.definition.generator import Axis, Factor, Generator, constants
from foldspec.definition.signature import Signature
from foldspec.definition.spec import Spec
from foldspec.support.errors import FoldspecError
from foldspec.support.parsing import parse

# Odd, and past the first tile.
_MIDDLING = (35, 19, 43, 11, 37)
_MOST_CROSSED_MASKS, _MOST_COMBINATIONS = 2, 200
# An option's value is costly if it makes an axis longer than this.
_SHORT_AXIS = 48


def generator_of(declaration: Declaration, spec: Spec, reference: str) -> Generator:
    parts = declaration.generator_parts
    if strays := parts.keys() - {field.name for field in fields(Generator)}:
        raise FoldspecError(f"cases() takes no part named {min(strays)}")
    if parts.keys() >= {"axes", "options", "factors", "build"}:
        return Generator(**parts)
    signature, builder = spec.signature, Builder(declaration, spec, _whole_numbers(reference))
    options = tuple(_option_factor(signature, name, builder.values_of(name)) for name in signature.defaults)
    values = [each for each in builder.factors if each.name in (floats.VALUES, floats.CHOSEN)]
    groups = [values or builder.factors[:_MOST_CROSSED_MASKS]]
    # Pairs of options are covered in any case.
    if len(options) > 2 and prod(len(each.levels) for each in options) <= _MOST_COMBINATIONS:
        groups.append(options)
    axes = _axes(signature) | declaration.axes
    shortest = {name: min(builder.values_of(name)) for name in signature.defaults if name in signature.axes}
    derived = Generator(
        axes=axes,
        peaks=peaks_of(signature, axes, options, builder.factors, shortest),
        options=options,
        factors=builder.factors,
        build=builder.build,
        crossed=tuple(tuple(each.name for each in group) for group in groups),
        admits=builder.admits,
    )
    middling = {name: axis.middling for name, axis in derived.axes.items()}
    return replace(replace(derived, regular_sizes=middling), **parts)


def _axes(signature: Signature) -> dict[str, Axis]:
    """The first is taken for a batch. What is too large for the engine's budgets, the engine cuts down."""
    batch, *others = signature.free_axes or [""]
    axes = {batch: Axis((2, 3), 3, 1024)} if others else {batch: Axis((4, 7), 43, 4096)} if batch else {}
    for place, name in enumerate(others):
        is_length = any(
            field.axes.count(name) > 1 or field.kind != "float"
            for field in signature.inputs + signature.outputs
            if name in field.axes
        )
        axes[name] = Axis((4, 7) if is_length else (2, 5), _MIDDLING[place % len(_MIDDLING)], 4096, narrows=is_length)
    wanted = {name: axis.middling for name, axis in axes.items()} | signature.tied_sizes({})
    fitting = sizes.cut_to_fit(signature, axes, wanted, SMALL)
    return {name: replace(axis, middling=fitting[name]) for name, axis in axes.items()}


def _option_factor(signature: Signature, name: str, values: list[Any]) -> Factor:
    lengths = {repr(value): max(signature.tied_sizes({name: value}).values(), default=0) for value in values}
    costly = [level for level, size in lengths.items() if size > max(min(lengths.values()), _SHORT_AXIS)]
    # Large cases take the first value where no other fits.
    ordered = sorted(values, key=lambda value: repr(value) in costly)
    return Factor(name, constants({repr(value): value for value in ordered}), costly=costly)


def _whole_numbers(source: str) -> list[int]:
    found = (node.value for node in ast.walk(parse(source)) if isinstance(node, ast.Constant))
    return sorted({value for value in found if type(value) is int and 2 < value < 2**20})
