"""Making a case as small and plain as it can be while it still fails."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from foldspec.definition.axes import names_in
from foldspec.definition.case import Array, Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.generator import Generator
from foldspec.definition.packing import PERIOD

_MOST_EDITED_SINGLY = 12
# A longer axis is cut by bisection.
_LONGEST_THINNED = 4 * _MOST_EDITED_SINGLY
# A case with such an axis gets as many small calls again, and this many at its own size.
_LONG_CALLS = 7
_FLOATS_PER_CALL, _MOST_FLOATS, _ELEMENTS_PER_CALL = 80, 160, 50_000


class Shrinker:
    """`budget` is in small calls and not seconds, so that a seed replays exactly. `fails` may lower it."""

    def __init__(self, exercise: Exercise, case: Case, fails: Callable[[Case], bool], budget: int) -> None:
        self._generator, self._admits, self._fails = exercise.generator, exercise.admits, fails
        self.case, self.budget, self._tried = case, budget, {_fingerprint(case)}

    def run(self) -> Case:
        if long := self._long_axes():
            self.budget += self.budget + _LONG_CALLS * _calls(self.case)
            # All long axes but one are made short. Such cases are cheap, and usually one of them still fails.
            any(self.accepts(self._with_only(kept, long)) for kept in (None, *long) if len(long) > 1)
            # A masked position at a threshold would hide it from the cuts.
            masks = [each.name for each in self.case.signature.inputs if each.kind == "bool"]
            self.accepts(self.case.with_arrays(**{name: np.ones_like(self.case[name]) for name in masks}))
        before, generator = None, self._generator
        while self.case is not before:
            before = self.case
            for axis in self._long_axes():
                self._cut(axis)
            inputs = sorted(before.signature.inputs, key=lambda entry: entry.kind == "float")
            axes = sorted(generator.axes, key=lambda axis: -self.case.sizes[axis])
            # Each offers alternatives, the boldest first, and is asked again after one of them succeeds.
            edits: list[Callable[[Case], Iterable[Case]]] = [partial(_plainer_calls, generator)]
            edits += [*(partial(_shorter, generator, axis) for axis in axes), partial(with_less, generator)]
            edits += [*(partial(_plainer_input, entry.name) for entry in inputs), _plainer_cotangents]
            for simpler in edits:
                while self.budget > 0 and any(map(self.accepts, simpler(self.case))):
                    pass
        return self.case

    def accepts(self, case: Case) -> bool:
        case = self._generator.on_constraints(case)
        if self.budget <= 0 or (fingerprint := _fingerprint(case)) in self._tried:
            return False
        self._tried.add(fingerprint)
        if self._admits(case):
            self.budget -= _calls(case)
            self.case = case if self._fails(case) else self.case
        return self.case is case

    def _long_axes(self) -> list[str]:
        sizes = self.case.sizes
        return sorted((axis for axis in self._generator.axes if sizes[axis] > _LONGEST_THINNED), key=sizes.__getitem__)

    def _with_only(self, kept: str | None, long: list[str]) -> Case:
        case = self.case
        for axis in (axis for axis in long if axis != kept):
            case = self._generator.take(
                case, axis, np.arange(min(self._generator.axes[axis].small[1], case.sizes[axis]))
            )
        return case

    def _cut(self, axis: str) -> None:
        """Upwards through the powers of two, where thresholds mostly lie and cases are cheap, and then by bisection."""

        def shortened(length: int, tries: int = 2) -> bool:
            ends = islice(_ends(self._generator, self.case, axis, length), tries)
            return self.budget > 0 and any(map(self.accepts, ends))

        low, powers = 0, range(self.case.sizes[axis].bit_length())
        for length in sorted({(1 << power) + extra for power in powers for extra in (0, 1)}):
            if length >= self.case.sizes[axis] or shortened(length, 2 if length <= 5 else 1):
                break
            low = length
        # A failure that lies in particular positions goes with one half or the other.
        while self.case.sizes[axis] > low + 1 and shortened(-(-self.case.sizes[axis] // 2)):
            low = 0
        while self.case.sizes[axis] > max(low + 1, _LONGEST_THINNED) and self.budget > 0:
            middle = (low + self.case.sizes[axis]) // 2
            low = low if shortened(middle) else middle


def _calls(case: Case) -> int:
    floats = sum(prod(case.stored[name].shape) for name in case.float_names)
    return 1 + min(floats, _MOST_FLOATS) // _FLOATS_PER_CALL + case.elements // _ELEMENTS_PER_CALL


def _fingerprint(case: Case) -> int:
    arrays = [(x, y.shape, y.tobytes()) for part in (case.arrays, case.cotangents) for x, y in sorted(part.items())]
    return hash((*arrays, *case.options.items(), str(case.call_fields), case.dtype))


def _ends(generator: Generator, case: Case, axis: str, length: int) -> Iterator[Case]:
    """The first positions of an axis, and then the last."""
    positions = np.arange(case.sizes[axis])
    return (generator.take(case, axis, kept) for kept in (positions[:length], positions[-length:]))


def without_gradients(case: Case) -> Case:
    return replace(case, cotangents={}, frozen=())


def with_round_floats(case: Case) -> Case:
    rounded = case.with_arrays(**{name: _rounded(case[name], 1) for name in case.float_names})
    return replace(rounded, cotangents={name: np.ones_like(values) for name, values in case.cotangents.items()})


def _plainer_calls(generator: Generator, case: Case) -> Iterator[Case]:
    plain = case.with_plain_call()
    yield from (replace(case, **{key: vars(plain)[key]}) for key in case.call_fields)
    yield from (replace(case, cotangents=kept) for kept in _none_or_one(case.cotangents))
    yield from (replace(case, layouts=kept) for kept in _none_or_one(case.layouts)[1:])
    yield from (replace(case, frozen=tuple(each for each in case.frozen if each != name)) for name in case.frozen)
    if case.dtype != (widest := case.signature.float_dtypes[0]):
        yield case.with_dtype(widest)
    defaults = case.signature.defaults
    for name in (name for name in case.options if name in defaults):
        # Still passed: left out, it could fail for another reason, a wrong default.
        simpler = generator.with_option(case, name, defaults[name])
        if simpler.elements <= case.elements:
            yield simpler


def with_less(generator: Generator, case: Case) -> Iterator[Case]:
    """Each option that decides an axis at a lower value, and each input of ids as their ranks or counted from 0."""
    for name in dict.fromkeys(name for _, formula in case.signature.tied for name in names_in(formula)):
        value = case.option(name)
        lower = sorted({0, 1, value // 2, value * 7 // 8, value - 1} & set(range(value)))
        valid = (x for x in lower if min(case.signature.tied_sizes({**case.options, name: x}).values()) > 0)
        yield from (generator.with_option(case, name, each) for each in valid)
    for name in case.signature.unbounded_ids:
        ranks = np.unique(case[name], return_inverse=True)[1].reshape(case[name].shape)
        yield from (case.with_arrays(**{name: each}) for each in (ranks, case[name] - case[name].min()))


def _none_or_one(parts: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{}, *({name: parts[name]} for name in parts)] if parts else []


def _shorter(generator: Generator, axis: str, case: Case) -> Iterator[Case]:
    size, take = case.sizes[axis], generator.take
    if size > _LONGEST_THINNED:
        return
    lengths = sorted({1, 2, *(size - (size >> shift) for shift in range(1, size.bit_length()))} & set(range(1, size)))
    for length in lengths:
        yield from _ends(generator, case, axis, length)
    yield from (take(case, axis, np.delete(np.arange(size), position)) for position in range(1, size - 1))


def _plainer_input(name: str, case: Case) -> Iterator[Case]:
    aliased = [each for each in case.arrays if case.aliases.get(each, each) == case.aliases.get(name, name)]
    return (case.with_arrays(**dict.fromkeys(aliased, values)) for values in _plainer(case[name]))


def _plainer_cotangents(case: Case) -> Iterator[Case]:
    for name, cotangent in case.cotangents.items():
        plainer = (values for values in _plainer(cotangent) if values.any())
        yield from (replace(case, cotangents={**case.cotangents, name: values}) for values in plainer)


def _plainer(values: Array) -> Iterator[Array]:
    """Arrays that are plainer than `values`, the plainest first. It ends on reaching `values` itself."""
    blank = np.full_like(values, values.dtype == bool)
    ladder = [blank]
    if values.dtype.kind == "f":
        count = np.arange(values.size).reshape(values.shape)
        ladder += [np.eye(*values.shape)] if values.ndim == 2 else []
        if values.size > _LONGEST_THINNED:
            # Counting would reach sizes that hide the rest, and only a repeating pattern keeps the saved case short.
            ladder += [np.ones_like(values), count % PERIOD % 7 - 3, _rounded(values, 1)]
        else:
            ladder += [np.ones_like(values), count, *(_rounded(values, digits) for digits in (1, 2, 4))]
    for rung in ladder:
        plain = np.asarray(rung, dtype=values.dtype)
        if np.array_equal(plain, values):
            break
        yield plain
    if values.dtype.kind != "f" and values.size <= _MOST_EDITED_SINGLY:
        for place in np.flatnonzero(values != blank):
            yield np.where(np.arange(values.size).reshape(values.shape) == place, blank, values)


def _rounded(values: Array, digits: int) -> Array:
    """To so many digits of the largest element."""
    places = digits - 1 - int(np.floor(np.log10(np.abs(values).max() or 1)))
    distinct, which = np.unique(np.round(values.astype(np.float64), places + 1), return_inverse=True)
    return np.array([round(value, places) + 0.0 for value in distinct.tolist()])[which].reshape(values.shape)
