"""All that the engine needs of an exercise's inputs, from its declaration."""

import ast
from collections.abc import Mapping
from dataclasses import fields, replace
from math import inf, prod
from typing import Any

from foldspec.definition.axes import names_in
from foldspec.definition.declaration import Declaration
from foldspec.definition.generator import Axis, Extent, Factor, Generator, constants
from foldspec.definition.signature import Signature
from foldspec.definition.spec import Spec
from foldspec.generation.derived import floats
from foldspec.generation.derived.building import Builder, on_constraints
from foldspec.support.errors import FoldspecError
from foldspec.support.parsing import parse

# Odd, and past the first tile.
_MEDIUM = (35, 19, 43, 11, 37)
_MOST_CROSSED_MASKS, _MOST_COMBINATIONS = 2, 200
# An option's value is expensive if it makes an axis longer than this.
_SHORT_AXIS = 48


def generator_of(declaration: Declaration, spec: Spec, reference: str) -> Generator:
    parts, signature = dict(declaration.generator_parts), spec.signature
    if strays := parts.keys() - {"derived", *(field.name for field in fields(Generator))}:
        raise FoldspecError(f"cases() takes no part named {min(strays)}")
    axes = _extents(signature, declaration.axes | parts.pop("axes", {}))
    own = parts.pop("build", None), parts.pop("factors", ()), parts.pop("derived", ())
    numbers = _numbers_in(reference)
    builder = Builder(declaration, spec, axes, [int(x) for x in numbers if type(x) is int and x > 2], *own)
    given = {factor.name: factor for factor in parts.pop("options", ())}
    options = tuple(given.get(x) or _option_factor(signature, x, builder.values_of(x)) for x in signature.defaults)
    values = [each for each in builder.factors if each.name in (floats.VALUES, floats.CHOSEN)]
    groups = [values or [each for each in builder.factors if each not in own[1]][:_MOST_CROSSED_MASKS]]
    # Pairs of options are covered in any case.
    if len(options) > 2 and prod(len(each.levels) for each in options) <= _MOST_COMBINATIONS and not given:
        groups.append(list(options))
    crossed = tuple(tuple(each.name for each in group) for group in groups)
    derived = Generator(axes, options, builder.factors, builder.build, builder.admits, declaration.sizes, numbers)
    return replace(derived, **{"crossed": crossed, "on_constraints": on_constraints, **parts})


def _extents(signature: Signature, given: Mapping[str, Axis]) -> dict[str, Extent]:
    """The first of several axes is taken for a batch. What is too large for a stage, the stage cuts down."""
    free, tensors, extents = signature.free_axes, signature.inputs + signature.outputs, {}
    of_positions = {x for each in tensors for x in each.axes if each.kind != "float"}
    of_positions |= {x for each in tensors for x in each.axes if each.axes.count(x) > 1 and each.axes[0] in free[:1]}
    counted = {name for each in signature.inputs if each.below for name in names_in(each.below)}
    for place, name in enumerate(free):
        axis, is_batch = given.get(name, Axis()), place == 0 < len(free) - 1
        is_length = not is_batch and (name in of_positions or len(free) == 1)
        is_vocabulary = name in counted and not (is_batch or is_length)
        low, high = axis.thin or ((2, 3) if is_batch else (4, 7) if is_length or is_vocabulary else (2, 5))
        low, high = max(low, axis.least), max(high, axis.least + 1 if axis.least > low else 0)
        medium = axis.middling or (3 if is_batch else 131 if is_vocabulary else _MEDIUM[(place - 1) % len(_MEDIUM)])
        large = axis.large or (1024 if is_batch else 2**15 if is_vocabulary else 4096)
        long = axis.long or (2 * large + 27 if is_vocabulary else max(large // 4, min(large, 256)) + 3)
        longest = axis.most or max(large, 2**17 if is_vocabulary else 4096) * 33 // 32 + 3
        most = axis.most or inf
        low, high, medium, long = (int(min(max(x, axis.least), most)) for x in (low, high, medium, long))
        extents[name] = Extent(axis.least, (low, high), medium, long, large, longest, most, is_length, is_vocabulary)
    return extents


def _option_factor(signature: Signature, name: str, values: list[Any]) -> Factor:
    lengths = {repr(value): max(signature.tied_sizes({name: value}).values(), default=0) for value in values}
    expensive = [level for level, size in lengths.items() if size > max(min(lengths.values()), _SHORT_AXIS)]
    # Large cases take the first value where no other fits.
    ordered = sorted(values, key=lambda value: repr(value) in expensive)
    return Factor(name, constants({repr(value): value for value in ordered}), expensive=expensive)


def _numbers_in(source: str) -> list[float]:
    found = (node.value for node in ast.walk(parse(source)) if isinstance(node, ast.Constant))
    return sorted({value for value in found if isinstance(value, int | float) and 0 < value < 2**20} - {True})
