"""A valid case from a level of each derived factor, under the author's strategies and conditions."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import isfinite, prod
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from foldspec.definition.axes import length
from foldspec.definition.case import Array, Case
from foldspec.definition.declaration import Declaration
from foldspec.definition.generator import Draft, Extent, Factor, Rng, constants
from foldspec.definition.hooks import Hook, as_array, error_text
from foldspec.definition.packing import Packed, as_arrays
from foldspec.definition.signature import Field, Sizes
from foldspec.definition.spec import Spec
from foldspec.definition.specifying import is_true
from foldspec.definition.validity import InvalidCase, validate
from foldspec.definition.values import mask_factor
from foldspec.generation.derived import floats, ids
from foldspec.generation.drawing import Rejected, draw
from foldspec.support.errors import FoldspecError

# An author's strategy that cannot draw at the sizes asked for draws at these, and its values are stretched.
_LONGEST_DRAWN = 12
_NUDGES = (*range(1, 17), *range(-1, -17, -1))
_TRIES, _OTHER_OPTIONS = 300, 12


class Builder:
    """`numbers` are the whole numbers in the reference's source.

    An exercise's own `build` makes the case from its `own` factors, and from the arrays of the `derived` inputs.
    """

    def __init__(
        self,
        declaration: Declaration,
        spec: Spec,
        axes: Mapping[str, Extent],
        numbers: Sequence[int],
        build: Callable[[Rng, Draft], Case] | None,
        own: Sequence[Factor],
        derived: Collection[str],
    ) -> None:
        self._declaration, self._spec, self._signature, self._numbers = declaration, spec, spec.signature, numbers
        self._axes, self._build, self._own = axes, build, own
        self._strategies: dict[tuple[str, ...], list[Hook]] = {}
        for names, hook in declaration.strategies:
            self._strategies.setdefault(names, []).append(hook.check(spec.signature))
        self._by_hand = {name for names in self._strategies for name in names}
        if len(self._by_hand) < sum(map(len, self._strategies)):
            raise FoldspecError("strategies that share an input must be for the same inputs, in the same order")
        self._by_hand |= {name for name in spec.signature.input if build and name not in derived}
        self._described = set().union(*(hook.inputs_named(spec.signature) for _, hook in declaration.conditions))
        settings = {*self._signature.defaults, *self._signature.axes}
        self._of_sizes = [hook for _, hook in declaration.conditions if settings.issuperset(hook.names)]
        named = (
            x for hook in self._of_sizes for x in getattr(getattr(hook.function, "__code__", None), "co_consts", ())
        )
        self._caps = sorted({each for each in named if type(each) is int and each > _LONGEST_DRAWN}, reverse=True)
        self._drawn: set[bytes] = set()

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        found = [*self._own, *floats.float_factors(self._signature, self._by_hand)]
        for field in self._signature.inputs:
            if field.kind == "bool" and field.name not in self._by_hand:
                found.append(mask_factor(f"mask {field.name}", field.axis_names, few=2))
            elif field.kind == "int" and field.name not in self._by_hand:
                found.append(ids.id_factor(field))
            if field.optional:
                found.append(Factor(f"{field.name} is", constants({"given": False, "None": True})))
        for names, hooks in self._strategies.items():
            found.append(Factor(f"strategy of {names}", constants({str(place): x for place, x in enumerate(hooks)})))
        return tuple(found)

    def values_of(self, option: str) -> list[Any]:
        """The default first. 0 and False, which Python takes for equal, are both kept."""
        values = [self._signature.defaults[option], *self._declaration.option_values.get(option, ())]
        return list({repr(value): value for value in [*values, *_between(values)]}.values())

    def admits(self, case: Case) -> bool:
        """Where no condition says what is valid, only what the author listed or drew is known to be."""
        options = case.options.keys() & self._signature.defaults.keys() - self._described
        opaque = (names for names in self._strategies if not self._described.issuperset(names))
        is_listed = all(case.options[name] in self.values_of(name) for name in options)
        return is_listed and self._in_range(case.sizes) and all(_digest(case, names) in self._drawn for names in opaque)

    def _in_range(self, sizes: Sizes) -> bool:
        return all(axis.least <= sizes[name] <= axis.most for name, axis in self._axes.items())

    def build(self, rng: Rng, draft: Draft) -> Case:
        """Where the conditions refuse the draft, it gives way: first its values, and last its sizes."""
        reason = ""
        for turn in range(_TRIES):
            wanted = self._nearest(rng, self._loosened(rng, draft, turn))
            try:
                case = validate(self._spec, self._case(rng, wanted, fills_rows=turn > 0))
            except InvalidCase as error:
                reason = str(error)
            else:
                self._drawn.update(_digest(case, names) for names in self._strategies)
                return case
        raise FoldspecError(
            f"no valid case was found in {_TRIES} draws ({reason}). Add a strategy that draws valid ones."
        )

    def _loosened(self, rng: Rng, draft: Draft, turn: int) -> Draft:
        if turn < 3:
            return draft
        is_baseline = turn % 3 == 0
        chosen = [each for each in self.factors if turn > 12 or rng.integers(2)]
        levels = {
            each.name: list(each.levels.values())[0 if is_baseline else rng.integers(len(each.levels))]
            for each in chosen
        }
        drawn = {**draft.drawn, **draw(st.fixed_dictionaries(levels), rng)}
        if turn < 24:
            return replace(draft, drawn=drawn)
        sizes = {x: min(draft.sizes[x], axis.least + int(rng.integers(7))) for x, axis in self._axes.items()}
        return Draft(sizes, draft.dtype, self._any_options(rng) if turn > 60 else draft.options, drawn)

    def _any_options(self, rng: Rng) -> dict[str, Any]:
        return {name: (values := self.values_of(name))[rng.integers(len(values))] for name in self._signature.defaults}

    def _nearest(self, rng: Rng, draft: Draft) -> Draft:
        """The nearest sizes at which no tensor is empty, and each condition on sizes and options alone holds."""
        for shortened in self._shortened(draft.sizes):
            for turn in range(_TRIES if max(shortened.values(), default=0) <= _LONGEST_DRAWN else _OTHER_OPTIONS):
                options = self._any_options(rng) if turn else draft.options
                for sizes in self._nearby({**shortened, **self._signature.tied_sizes(options)}, options):
                    if self._fit(sizes, options):
                        return replace(draft, sizes=sizes, options=options)
        raise FoldspecError("no sizes and options were found that meet the conditions and leave no tensor empty")

    def _shortened(self, sizes: Sizes) -> Iterator[Sizes]:
        """For a condition that caps a size: each axis alone at a number that it names, and then all ever shorter."""
        yield sizes
        free = self._signature.free_axes
        longest = max((sizes[axis] for axis in free), default=0)
        for cap in (each for each in self._caps if each < longest):
            yield from ({**sizes, axis: cap} for axis in free if sizes[axis] > cap)
        while (longest := longest * 2 // 3) > 1:
            yield {**sizes, **{axis: min(sizes[axis], longest) for axis in free}}

    def _nearby(self, sizes: Sizes, options: Mapping[str, Any]) -> Iterator[Sizes]:
        free = self._signature.free_axes
        numbers = [value for value in {**self._signature.defaults, **options, **sizes}.values() if type(value) is int]
        yield sizes
        yield from ({**sizes, axis: sizes[axis] + step} for step in _NUDGES for axis in free)
        for number in sorted(
            {each + more for each in (*numbers, *self._numbers) for more in (0, 1) if 0 < each < 2**12}
        ):
            yield from ({**sizes, axis: -(-sizes[axis] // number) * number} for axis in free)
            yield {**sizes, **{axis: max(sizes[axis], number) for axis in free}}
            yield {**sizes, **{axis: -(-sizes[axis] // number) * number for axis in free}}

    def _fit(self, sizes: Sizes, options: Mapping[str, Any]) -> bool:
        signature, values = self._signature, {**self._signature.defaults, **options, **sizes}
        if not self._in_range(sizes):
            return False
        lengths = [size for field in signature.inputs + signature.outputs for size in field.shape(sizes)]
        lengths += [length(field.below, sizes) - int(field.low or 0) for field in signature.inputs if field.below]
        with suppress(InvalidCase):
            return min(lengths, default=1) > 0 and all(is_true(hook, hook.given(values)) for hook in self._of_sizes)
        return False

    def _case(self, rng: Rng, draft: Draft, *, fills_rows: bool) -> Case:
        inputs = self._signature.inputs
        absent = {field.name: None for field in inputs if draft.drawn.get(f"{field.name} is")}
        made = (field for field in inputs if not (self._build and field.name in self._by_hand))
        arrays = {field.name: self._array(rng, draft, field, fills_rows) for field in made}
        draft = replace(draft, options={**draft.options, **absent}, arrays=arrays)
        case = self._build(rng, draft) if self._build else Case(self._signature, as_arrays(arrays), draft.options)
        for names in self._strategies:
            case = case.with_arrays(**self._from_strategy(rng, case, names, draft.drawn[f"strategy of {names}"]))
        return on_constraints(case)

    def _array(self, rng: Rng, draft: Draft, field: Field, fills_rows: bool) -> Packed:
        shape, drawn = field.shape(draft.sizes), draft.drawn
        if field.name in self._by_hand:
            return np.zeros(shape, field.dtype(draft.dtype))
        if field.kind == "float":
            kind = drawn[floats.VALUES] if field.name in drawn[floats.CHOSEN] else None
            return floats.floats_for(rng, field, shape, draft.dtype, kind)
        if field.kind == "int":
            options = {**self._signature.defaults, **draft.options}.values()
            numbers = [*(value for value in options if type(value) is int and abs(value) < 2**31), *self._numbers]
            below = length(field.below, draft.sizes) if field.below else None
            return ids.ids_for(rng, field, shape, drawn[f"ids of {field.name}"], numbers, below)
        mask = np.array(drawn[f"mask {field.name}"](rng, prod(shape[:-1]), shape[-1] if shape else 1))
        # The commonest condition on a mask is that no row is empty.
        empty = np.flatnonzero(~mask.any(1) & fills_rows)
        mask[empty, rng.integers(mask.shape[1], size=len(empty))] = True
        return mask.reshape(shape) if mask.size > 1 else np.full(shape, rng.random() < 0.7)

    def _from_strategy(self, rng: Rng, case: Case, names: tuple[str, ...], hook: Hook) -> dict[str, Array]:
        with suppress(Rejected):
            return self._as_drawn(rng, case, names, hook)
        short = case
        for axis in self._signature.free_axes:
            short = short.take(axis, np.arange(min(case.sizes[axis], _LONGEST_DRAWN)))
        try:
            short = short.with_arrays(**self._as_drawn(rng, short, names, hook))
        except Rejected as error:
            raise FoldspecError(f"the strategy from {hook} cannot be drawn at {short.sizes_text}: {error}") from None
        if not self._described.issuperset(names):
            raise InvalidCase(f"{', '.join(names)}: the strategy cannot draw at {case.sizes_text}")
        for axis in self._signature.free_axes:
            short = short.take(axis, np.arange(case.sizes[axis]) * short.sizes[axis] // case.sizes[axis])
        return {name: short[name] for name in names}

    def _as_drawn(self, rng: Rng, case: Case, names: tuple[str, ...], hook: Hook) -> dict[str, Array]:
        strategy = hook(case)
        if not isinstance(strategy, st.SearchStrategy):
            raise FoldspecError(f"{hook} must return a hypothesis strategy, and returned {type(strategy).__name__}")
        try:
            drawn = draw(strategy, rng, attempts=4 if case.input_elements > 1000 else 100)
            arrays = dict(zip(names, map(as_array, drawn if len(names) > 1 else [drawn]), strict=True))
        except (HypothesisException, Rejected) as error:
            raise Rejected(error_text(error)) from None
        except Exception as error:
            raise FoldspecError(f"the strategy from {hook} raised {error_text(error)}") from error
        for name, values in arrays.items():
            if values.shape != case[name].shape:
                raise FoldspecError(
                    f"{hook} drew {name} of shape {list(values.shape)}, where {list(case[name].shape)} is needed"
                )
        return arrays


def on_constraints(case: Case) -> Case:
    """Where a map leaves its own results alone, a small case holds those, and so shows what the function gets."""
    for field in (each for each in case.signature.inputs if each.through and case.is_small):
        import torch

        from foldspec.definition.invocation import map_in

        try:
            mapped = map_in(field.through)(torch.tensor(case[field.name], dtype=torch.float64))
            if mapped.shape != case[field.name].shape:
                raise ValueError(f"it gives the shape {list(mapped.shape)}, and must keep the one that it is given")
            is_fixed = torch.allclose(map_in(field.through)(mapped), mapped, rtol=1e-9, atol=1e-12)
        except Exception as error:
            raise FoldspecError(f"the map of {field.name} does not fit: {error_text(error)}") from None
        lies_within = (field.low is None or mapped.min() >= field.low) and (
            field.high is None or mapped.max() <= field.high
        )
        case = case.with_arrays(**{field.name: mapped.numpy()}) if is_fixed and lies_within else case
    return case


def _between(values: list[Any]) -> list[float]:
    """Three or more floats, not all round, stand for a range. A slip of rounding shows at only some of its values."""
    listed = sorted({value for value in values if type(value) is float and isfinite(value)})
    if len(listed) < 3 or all((64 * value).is_integer() for value in listed):
        return []
    made = ((low, float(f"{low + 0.37 * (high - low):.2g}"), high) for low, high in pairwise(listed))
    return [value for low, value, high in made if 0 <= low < value < high]


def _digest(case: Case, names: tuple[str, ...]) -> bytes:
    """Blind to the float dtype."""
    arrays = (np.asarray(case[name], np.float32 if name in case.float_names else None, order="C") for name in names)
    return hashlib.blake2b(
        b"".join(repr(each.shape).encode() + each.tobytes() for each in arrays), digest_size=16
    ).digest()
