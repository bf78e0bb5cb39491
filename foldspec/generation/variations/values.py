"""Cases whose floats, ids or options have values that no draw would give."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product

import numpy as np

from foldspec.definition.axes import names_in, solve
from foldspec.definition.case import SMALL, Case
from foldspec.definition.cost import LONG
from foldspec.definition.values import FAR
from foldspec.generation.baseline import Baseline
from foldspec.generation.edits import RandomEdits, with_floats_from

# As many as a word has bits or a byte has values, and one more.
_COUNTS = (257, 256, 129, 128, 65, 64, 33, 32)
# Twice the last passes what half precision counts.
_OPTION_VALUES = (63, 64, 127, 128, 1030)
_BASES, _EDITS = 60, 9


def special_floats(at: Baseline) -> Iterator[Case]:
    """As a new or pruned model has them: all zeros, all ones, the identity, or with a slice of zeros."""
    base = at.case
    for fill in (0, 1):
        yield from (base.with_arrays(**{name: np.full_like(base[name], fill)}) for name in base.float_names)
    for name, values in ((name, base[name]) for name in base.float_names):
        yield from [base.with_arrays(**{name: np.eye(*values.shape)})] if values.ndim == 2 else []
        for axis, size in enumerate(values.shape):
            kept = np.expand_dims(np.arange(size) != at.rng.integers(size), [*range(1, values.ndim - axis)])
            yield base.with_arrays(**{name: values * kept})
    # One vector is a scale of ones, and the others are biases of zeros. All are trained, or either kind is.
    vectors = [name for name in base.float_names if base[name].ndim == 1]
    for scale in vectors if len(vectors) > 1 else ():
        case = base.with_arrays(**{name: np.full_like(base[name], name == scale) for name in vectors})
        others = tuple(name for name in case.trainable if name != scale)
        yield from (replace(case, frozen=x) for x in ((), (scale,), others) if len(x) < len(case.trainable))


def like_terms(at: Baseline) -> Iterator[Case]:
    """A sum in a low precision errs little on mixed signs, and stalls on terms of one sign or on equal ones."""
    base, longest = at.case, max(at.shape.sizes, key=at.shape.sizes.__getitem__)
    yield base
    positive = base.with_arrays(**{name: np.abs(base[name]) for name in base.float_names})
    yield replace(positive, cotangents={name: np.asarray(np.abs(each)) for name, each in base.cotangents.items()})
    # A softmax of these is flat, and their own rounding hides nothing.
    yield base.with_arrays(**{name: base[name] / 64 for name in base.float_names})
    yield at.space.generator.take(base, longest, np.arange(base.sizes[longest]) % 2)


def on_thresholds(at: Baseline) -> Iterator[Case]:
    """Edits around the numbers in the reference and in the options, so that comparisons meet exact ties."""
    for _ in range(_BASES):
        base = at.with_any_settings({x: level for x, level in at.space.regular.items() if at.rng.integers(2)})
        options = (base.option(name) for name in base.signature.defaults)
        numbers = [*at.space.generator.numbers, *(abs(x) for x in options if type(x) in (int, float) and abs(x) < 1e6)]
        edits = RandomEdits(at.space, at.rng, [int(x) for x in numbers if x > 2 and x % 1 == 0], SMALL)
        for turn in range(_EDITS):
            yield from [edits.of(base) or base] if turn % 3 == 0 else [with_floats_from(numbers, base, at.rng)]


def ids_at_the_ends_of_types(at: Baseline) -> Iterator[Case]:
    """Code that narrows its ids where they fit looks at their size or their span, and may be out by one or an option.

    Each input in turn sets a position apart from the first.
    """
    base, spans = replace(at.case, cotangents={}), [(0, FAR[-1])]
    for half in (2 ** (bits - 1) for bits in (8, 16, 25, 32)):
        spans += [(0, half - 9), (0, half - 1), (0, half), (0, 2 * half - 1), (0, 2 * half), (half - 2, half - 1)]
        spans += [(1 - half, 2 - half), (-half, half - 1), (-5 * half // 8, 5 * half // 8)]
    names = base.signature.unbounded_ids
    for low, high in spans if names else ():
        ids = {}
        for place, name in enumerate(names, start=1):
            positions = np.broadcast_to(np.arange(base[name].shape[-1]), base[name].shape)
            is_high = np.where(positions > len(names), at.rng.random(positions.shape) < 0.5, positions == place)
            ids[name] = np.where(is_high, high, low)
        yield base.with_arrays(**ids)


def ids_that_carry(at: Baseline) -> Iterator[Case]:
    """Any two inputs, as digits in some base, give two positions the same number, though each is below the base."""
    base = replace(at.case, cotangents={})
    names = base.signature.unbounded_ids
    for far in FAR[:-1] if len(names) > 1 else ():
        digits = np.array([[0, far - 3], [1, -3]])
        columns = np.concatenate([digits @ np.array(x) for x in permutations(np.eye(len(names), dtype=int), 2)]).T
        yield base.with_arrays(**{x: np.resize(each, base[x].shape) for x, each in zip(names, columns, strict=True)})


def distinct_ids(at: Baseline) -> Iterator[Case]:
    """Each input of ids holds exactly so many values, for code that ranks them and packs the ranks."""
    base = replace(at.case, cotangents={})
    for count in _COUNTS:
        names = [x.name for x in base.signature.inputs if x.kind == "int" and base[x.name].size >= count]
        ids = {name: at.rng.permutation(base[name].size).reshape(base[name].shape) % count for name in names}
        yield from [base.with_arrays(**ids)] if ids else []


def large_options(at: Baseline) -> Iterator[Case]:
    """Where any value is valid, an option that sets an axis takes it, or itself, to the end of a byte and past it."""
    base = at.case
    known = {**base.signature.defaults, **base.options}
    for _, formula in base.signature.tied:
        names = list(dict.fromkeys(names_in(formula)))
        changes = [{name: solve(formula, name, known, size)} for name, size in product(names, (129, 257))]
        changes += [{name: value} for name, value in product(names, _OPTION_VALUES)]
        changes += [dict.fromkeys(names, value) for value in (40, 64, 127) if len(names) > 1]
        levels = {**at.space.baseline, **at.shape.levels}
        yield from filter(None, (at.space.at_options(at.rng, levels, each, LONG) for each in changes))
