"""Cases that differ in how the call is made: its layouts, frozen inputs, cotangents and surrounding calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, zip_longest
from typing import get_args

import numpy as np

from foldspec.definition.calls import with_layouts
from foldspec.definition.case import COTANGENT, Array, Case, Company
from foldspec.definition.packing import FAR_APART
from foldspec.definition.precision import FLOAT32
from foldspec.definition.validity import layouts_for
from foldspec.generation import call_factors, cotangents
from foldspec.generation.baseline import Baseline

# With more inputs, there are too many subsets.
_MOST_FROZEN_EVERY_WAY = 8


def all_strided(at: Baseline) -> Iterator[Case]:
    """A contiguous call, and then every input in the same layout."""
    yield at.case
    yield from (replace(at.case, layouts=dict.fromkeys(at.case.arrays, x)) for x in ("transposed", "sliced", "shared"))


def each_layout(at: Baseline) -> Iterator[Case]:
    """Of each tensor alone, stride 0 along each axis among them, and each subset of frozen inputs."""
    base = at.case
    tensors = {**base.arrays, **{COTANGENT + name: values for name, values in base.cotangents.items()}}
    changed = [replace(base, layouts={name: x}) for name, each in tensors.items() for x in _distinct_layouts(each.ndim)]
    changed += [with_layouts(base, {name: "expanded"}, axis) for name in base.arrays for axis in range(base[name].ndim)]
    names = base.trainable if base.cotangents else []
    counts = [x for x in range(len(names)) if len(names) <= _MOST_FROZEN_EVERY_WAY or x in (0, 1, 2, len(names) - 1)]
    subsets = [each for count in counts for each in combinations(names, count)]
    subsets = [subsets[position] for position in at.rng.permutation(len(subsets))]
    for case in changed:
        # A tensor's layout may matter to its own gradient alone.
        frozen = next((each for each in subsets if case.layouts.keys().isdisjoint(each)), ())
        subsets = [each for each in subsets if each != frozen]
        yield _with_frozen(case, frozen)
    yield from (_with_frozen(base, frozen) for frozen in subsets)


def far_apart(at: Baseline) -> Iterator[Case]:
    """Each input in turn has offsets past 2^31."""
    return (replace(at.case, layouts={name: FAR_APART}) for name in at.case.float_names if at.case[name].ndim > 1)


def _with_frozen(case: Case, frozen: tuple[str, ...]) -> Case:
    """What backward need not keep for a frozen input, it may overwrite, which a second pass shows."""
    return replace(case, frozen=frozen, autograd="backward_twice") if frozen else case


def _distinct_layouts(rank: int) -> list[str]:
    """Those that keep any values, and that differ from each other at this rank."""
    idle = {0: layouts_for(0), 1: ["transposed", "padded", "stepped", "transposed-offset", "transposed-padded"]}
    found = [layout for layout in layouts_for(rank) if layout not in ("expanded", "shared", *idle.get(rank, []))]
    # Of the many orders of five axes or more, those that move little.
    return [x for x in found if rank < 5 or not x.startswith("permuted") or _displacement(x) <= 4]


def _displacement(layout: str) -> int:
    return sum(abs(int(axis) - place) for place, axis in enumerate(layout.removeprefix("permuted-")))


def ways_of_calling(at: Baseline) -> Iterator[Case]:
    """Those that cannot hide each other go together. All of them share one answer."""
    base = at.case
    if base.cotangents:
        yield replace(base, company="after_inference_mode", autograd="backward_twice")
        yield replace(base, company="before_another_call", autograd="upstream")
        yield replace(base, company="after_other_contents", autograd="as_parameters")
    rank = max(cotangents.rank(base), *(len(each.shape) for each in base.stored.values()))
    names = base.trainable[:_MOST_FROZEN_EVERY_WAY] if base.cotangents and len(base.trainable) > 1 else []
    orders = sorted((each for each in layouts_for(rank) if each.startswith("permuted")), key=_displacement)
    layouts = ["transposed", *orders[: max(rank - 1, len(names) - 3)], "sliced", "padded"]
    for layout, alone in zip_longest(layouts, names):
        frozen = tuple(name for name in base.trainable if alone not in (None, name))
        yield replace(base, layouts=_all_in(layout, base) if layout else {}, frozen=frozen)
    evaluation = replace(base, cotangents={}, frozen=(*base.trainable,), autograd="forward_only")
    yield replace(evaluation, autograd="no_grad", company="after_other_contents", frozen=())
    yield replace(evaluation, autograd="no_grad", company="after_no_grad", layouts=_all_in("offset", evaluation))
    yield replace(evaluation, company="after_other_contents", layouts=_all_in("transposed", evaluation))
    yield replace(evaluation, company="before_many_calls")
    yield from (replace(evaluation, layouts=_all_in(x, evaluation)) for x in ("transposed-offset", "transposed-padded"))


def _all_in(layout: str, case: Case) -> dict[str, str]:
    shapes = {name: case.stored[name].shape for name in call_factors.small_enough_to_lay_out(case)}
    shapes |= {COTANGENT + name: case.output_shapes[name] for name in case.cotangents}
    return {name: layout if layout in layouts_for(len(each)) else "transposed" for name, each in shapes.items() if each}


def surrounding_calls(at: Baseline) -> Iterator[Case]:
    yield from (replace(at.case, company=each) for each in get_args(Company)[1:])
    for options in at.space.other_options(at.rng, at.case):
        yield replace(at.case, company="before_another_call", other_options=options)


def aliases(at: Baseline) -> Iterator[Case]:
    """Each tensor that can be passed twice: as itself, as a view, or as its transpose."""
    base = at.case
    for name, other in call_factors.aliasable(base):
        yield (case := call_factors.with_alias(base, name, other))
        if name in base.float_names:
            yield replace(case, aliases={}, layouts={name: "shared", other: "shared"})
    for name, other in combinations((name for name, each in base.arrays.items() if each.ndim == 2), 2):
        if base[name].dtype == base[other].dtype and base[name].shape == base[other].T.shape:
            yield with_layouts(base.with_arrays(**{name: base[other].T}), {name: "shared", other: "shared"})


def like_rows(at: Baseline) -> Iterator[Case]:
    """Rows that differ in one input alone: as they are, with stride 0, and in evaluation."""
    base, names = at.case, call_factors.row_inputs(at.case)
    alike = [call_factors.with_like_rows(base, name, expanded=False) for name in names]
    yield from alike
    for name in names:
        # The input that differs may decide nothing if its rows agree on average.
        values = base[name].copy()
        np.atleast_1d(values)[0] = values.flat[0]
        unlike = base.with_arrays(**{name: values})
        yield call_factors.with_like_rows(unlike if at.space.admits(unlike) else base, name, expanded=True)
    yield from (replace(case, cotangents={}, autograd="no_grad") for case in alike)


def cotangent_patterns(at: Baseline) -> Iterator[Case]:
    """As from a sum, from differences along each axis, from each output alone, and from sums over each set of axes."""
    base = at.case
    alone = [replace(base, cotangents={name: each}) for name, each in base.cotangents.items()]
    # A scalar's gradient would be added to another's, and hide its pattern.
    if names := [name for name in base.cotangents if base.output_shapes[name]]:
        both = replace(base, cotangents={name: base.cotangents[name] for name in names})
        groups = [both, *(x for x in alone if len(names) > 1 and names[-1] in x.cotangents)]
        yield cotangents.from_sum(both, at.rng)
        yield from (cotangents.cancelling_along(1, each) for each in alone if cotangents.rank(each))
        for case in groups:
            for axis in reversed(range(cotangents.rank(case))):
                yield from (cotangents.cancelling_along(axis, case), cotangents.contrast_along(axis, case))
        for case in groups:
            axes = range(cotangents.rank(case))
            yield from (cotangents.from_sum_over(x, case) for count in axes for x in combinations(axes, count + 1))
    yield from alone
    for change, dtype in _MAGNITUDES if base.cotangents else ():
        changed = {name: np.asarray(change(each)) for name, each in base.cotangents.items()}
        yield replace(base, cotangents=changed).with_dtype(dtype or base.dtype)


_MAGNITUDES: Sequence[tuple[Callable[[Array], Array], str]] = (
    # As from a hinge: zeros among values of one sign, so that a maximum or a minimum is zero.
    (lambda x: np.minimum(x, 0), ""),
    (lambda x: np.maximum(x, 0), ""),
    (lambda x: x * 1e-10 ** (np.arange(x.shape[-1]) % 3) if x.ndim else 0 * x, ""),
    # Their squares leave float32's range.
    (lambda x: x * 1e-25, FLOAT32.name),
    (lambda x: x * 1e21, FLOAT32.name),
)
