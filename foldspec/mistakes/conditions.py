"""What can be said of an unknown mistake: which output goes wrong first, and when.

The failures only suggest a condition. It is stated once a change of that one thing has made a failing case pass.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from foldspec.definition.case import CALL_PHRASES, CONNECTED, GRADIENT, Case
from foldspec.definition.signature import Product, product_text, size_of
from foldspec.generation.shrinking import with_less
from foldspec.generation.space import space_of
from foldspec.judging.answers import Answers
from foldspec.judging.examination import Attempt, Examination
from foldspec.mistakes.precision_faults import precision_fault

# A trait that more of the cases have is not worth telling.
_COMMON = 0.7
_ORDINARY_SIZE = 12
_MOST_TRIED, _MOST_TOLD = 8, 3
# A larger case is not called again for each condition.
_MOST_ELEMENTS = 2**22


def first_wrong(attempts: Sequence[Attempt]) -> Iterator[str]:
    wrong = {violation.result for attempt in attempts for violation in attempt.violations} - {"", CONNECTED}
    signature = attempts[0].trial.spec.signature
    outputs = [entry.name for entry in signature.outputs if entry.name in wrong]
    inputs = [entry.name for entry in signature.inputs if GRADIENT + entry.name in wrong]
    if outputs and len(signature.outputs) > 1:
        yield f"The first output that goes wrong is {outputs[0]}."
    elif inputs and not outputs:
        what = f"gradients of {', '.join(inputs)} go" if inputs[1:] else f"gradient of {inputs[0]} goes"
        yield f"The outputs are right; only the {what} wrong."


class Conditions:
    """`shrunk` are failures whose cases have been made as small as they can be."""

    def __init__(self, answers: Answers, examination: Examination, shrunk: Sequence[Attempt]) -> None:
        self._answers, self._examination = answers, examination
        self._space = space_of(answers.exercise)
        self._shrunk = [each.trial.case for each in shrunk]
        self._failing = [each.trial.case for each in examination.attempts if each.violations]

    def needs(self) -> Iterator[str]:
        """The sizes without which the smallest failing case passes."""
        case, told = min(self._shrunk, key=lambda each: each.elements, default=None), set[str]()
        for axis, size in case.sizes.items() if case else ():
            if case and size > _ORDINARY_SIZE and axis in self._space.generator.axes and axis not in told:
                shorter = self._resized(case, {axis: size - 1})
                if self._fails(shorter) is False:
                    product = self._product(case, axis)
                    told |= set(product)
                    yield from self._threshold(case, axis, product)

    def of_precision(self) -> list[str]:
        return precision_fault(self._examination.attempts, self._attempt, self._resized)

    def traits(self) -> list[str]:
        cases = [each.trial.case for each in self._examination.attempts]
        counts = Counter(trait for case in cases for trait in self._traits(case))
        shared = set.intersection(*map(self._traits, self._failing + self._shrunk))
        # Most cases have several rows, and yet a solution that was only tried on one may need them to go wrong.
        common = {each for each in shared if counts[each] > _COMMON * len(cases)} - {f"when {self._space.batch} > 1"}
        rare = sorted(shared - common, key=lambda each: (counts[each], each))
        # A shrunk case may pass by a mere accident of its zeros, so one as it was drawn must pass too.
        drawn = max((case for case in self._failing if case.is_small), key=lambda case: bool(case.levels), default=None)
        drawn = drawn or self._as_drawn
        witnesses = [drawn, *(case for case in self._shrunk[:1] if case.elements <= _MOST_ELEMENTS)] if drawn else []
        told: list[str] = []
        for trait in rare[:_MOST_TRIED] if witnesses else ():
            edited = [self._without(trait, case) for case in witnesses]
            # A change must end nothing that was told already, nor what most cases have, such as a target to score.
            kept = {*told, *common}
            is_new = all(each and self._traits(each) >= kept for each in edited)
            if len(told) < _MOST_TOLD and is_new and all(each and self._fails(each) is False for each in edited):
                told.append(trait)
        return [f"Among the cases tried, it goes wrong only {', and only '.join(told)}."] if told else []

    @cached_property
    def _as_drawn(self) -> Case | None:
        """The smallest failing case with the values that were drawn. A very large one is cut to the shrunk sizes."""
        case = min(self._failing, key=lambda each: each.elements)
        if case.elements <= _MOST_ELEMENTS or not self._shrunk:
            return case if case.elements <= _MOST_ELEMENTS else None
        cut = self._resized(case, {axis: self._shrunk[0].sizes[axis] for axis in self._space.axes})
        return cut if cut.elements <= _MOST_ELEMENTS and self._fails(cut) else None

    def _attempt(self, case: Case) -> Attempt | None:
        trial = self._answers.trial(case.packed()) if self._space.admits(case) else None
        return self._examination.attempt(trial) if trial else None

    def _fails(self, case: Case) -> bool | None:
        """None if the case is ill-conditioned."""
        attempt = self._attempt(case)
        return bool(attempt.violations) if attempt and (attempt.violations or not attempt.shortage) else None

    def _resized(self, case: Case, sizes: dict[str, int]) -> Case:
        """Positions are dropped or repeated evenly, and both ends stay."""
        for axis, size in sizes.items():
            case = self._space.generator.take(
                case, axis, np.linspace(0, case.sizes[axis] - 1, size).round().astype(int)
            )
        return case

    def _product(self, case: Case, axis: str) -> Product:
        """The longest product in which each other axis can make up for this one."""
        half, products = case.sizes[axis] // 2 + 1, [each for each in case.signature.products if axis in each]
        found: Product = (axis,)
        for other in (each for each in self._space.generator.axes if each != axis):
            for power in sorted({each.count(axis) for each in products if other in each}):
                wanted = Counter({**Counter(found), axis: power, other: 1})
                product = next((each for each in products if Counter(each) == wanted), None)
                if product and self._fails(self._resized(case, {axis: half, other: case.sizes[other] << power})):
                    found = product
                    break
        return found

    def _threshold(self, case: Case, axis: str, product: Product) -> Iterator[str]:
        size, name, noun = case.sizes[axis], product_text(product), dict(case.signature.nouns).get(product)
        passing, failing = (size_of(product, case.sizes | {axis: each}) for each in (size - 1, size))
        if any(size_of(product, each.sizes) <= passing for each in self._failing + self._shrunk):
            return
        # A shrunk case may pass by a mere accident of its zeros, so one as it was drawn must pass too.
        longer = (self._resized(each, {axis: size + 1}) for each in (case, self._as_drawn) if each)
        if self._as_drawn and all(self._fails(each) is False for each in longer):
            yield f"It goes wrong at {axis} = {size:,}, and not at {size - 1:,} or {size + 1:,}."
            return
        # Where one more position is many more elements, the threshold lies between; the source may say where.
        trace = self._examination.session.trace
        numbers = (int(each) for each in sorted(trace.numbers if trace else ()) if passing <= each < failing)
        limit = next(numbers, passing)
        yield f"It needs more than {limit:,} {noun} ({name} > {limit:,})." if noun else f"It needs {name} > {limit:,}."

    def _traits(self, case: Case) -> set[str]:
        return {*_general_traits(case), *self._space.spec.traits(case)}

    def _without(self, trait: str, case: Case) -> Case | None:
        """The single change that ends the trait, and the fewest others."""
        before = self._traits(case)
        changed = ((before - self._traits(each), each) for each in self._changes(case))
        fitting = ((len(lost), each) for lost, each in changed if trait in lost and self._space.admits(each))
        return min(fitting, key=lambda each: each[0], default=(0, None))[1]

    def _changes(self, case: Case) -> Iterator[Case]:
        space, plain, rng = self._space, case.with_plain_call(), np.random.default_rng(0)
        yield from case.in_other_dtypes()
        yield from (replace(case, **{key: vars(plain)[key]}) for key in case.call_fields)
        yield replace(case, layouts=case.strided_inputs)
        yield from (replace(case, frozen=tuple(each for each in case.frozen if each != name)) for name in case.frozen)
        ones = {
            name: np.ones(case.output_shapes[name], case.signature.output[name].dtype(case.dtype))
            for name in space.generator.outputs(case)
        }
        yield replace(case, cotangents={} if case.cotangents else ones, autograd="", frozen=())
        for name, default in case.signature.defaults.items():
            values = dict.fromkeys([default, *islice(space.option_values(rng, name, case.sizes), 3)])
            changed = (space.generator.with_option(case, name, value) for value in values)
            yield from (each for each in changed if each.elements <= _MOST_ELEMENTS)
        for axis in space.generator.axes:
            yield from (self._resized(case, {axis: size}) for size in (1, case.sizes[axis] + 1))
        masks = [field.name for field in case.signature.inputs if field.kind == "bool"]
        yield from (case.with_arrays(**{name: np.full_like(case[name], value)}) for name in masks for value in (1, 0))
        yield from (
            replace(case, options={k: v for k, v in case.options.items() if k != x})
            for x in case.options
            if x in case.arrays
        )
        yield from (case.with_options(**{field.name: None}) for field in case.signature.inputs if field.optional)
        yield from with_less(space.generator, case)


def _general_traits(case: Case) -> Iterator[str]:
    yield from [f"in {case.dtype}"] if len(case.signature.float_dtypes) > 1 else []
    yield "when gradients are taken" if case.cotangents else "when no gradients are taken"
    yield from (CALL_PHRASES[each] for each in (case.autograd, case.company) if each)
    if case.strided_inputs:
        yield "when an input is not contiguous"
    if len(case.layouts) > len(case.strided_inputs):
        yield "when a gradient that reaches an output is not contiguous"
    if case.aliases:
        yield "when one tensor is passed twice"
    for name in case.frozen if case.cotangents else ():
        yield f"when {name} needs no gradient"
    for name in case.left_out:
        yield f"when {name} is left out"
    for axis, size in case.sizes.items():
        yield f"when {axis} = 1" if size == 1 else f"when {axis} > 1"
    for (first, size), (second, other) in combinations(case.sizes.items(), 2):
        if size == other > 1:
            yield f"when {first} = {second}"
