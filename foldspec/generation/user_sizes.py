"""Cases at the sizes that a user asks for."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from foldspec.definition.calls import named
from foldspec.definition.case import MOST_IN_A_CASE, MOST_IN_A_TENSOR, Case
from foldspec.definition.generator import Rng
from foldspec.definition.signature import Sizes
from foldspec.generation.call_factors import SURROUNDING_CALLS
from foldspec.generation.covering import CoveringArray
from foldspec.generation.space import DTYPE, Space
from foldspec.support.errors import FoldspecError

# The reference holds about this much for each element of a case, and a plain solution less.
BYTES_PER_ELEMENT = 64
_MOST_CASES = 16
# After one case in each dtype, more are added while they hold no more elements than this in all.
_ELEMENTS = 2**26


def parse_sizes(given: str | Mapping[str, int], known: Iterable[str]) -> Sizes:
    """From text such as B=4,L=1024. Each axis must be one of the `known` ones, in any case that tells which."""
    axes = list(dict.fromkeys(known))
    text = given if isinstance(given, str) else ",".join(f"{axis}={size}" for axis, size in given.items())
    sizes: dict[str, int] = {}
    for part in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text).strip(", \t")):
        name, _, size = part.partition("=")
        if not re.fullmatch("[1-9][0-9_]{0,17}(?<!_)", size) or "__" in size:
            raise FoldspecError(f"size: write each axis with a whole number from 1 up, as in B=4,L=1024; not {part!r}")
        axis = name if name in axes else next((each for each in axes if each.casefold() == name.casefold()), None)
        if axis is None:
            raise FoldspecError(f"size: {name} is no axis that can be set. Choose from: {', '.join(axes)}.")
        if axis in sizes:
            raise FoldspecError(f"size: {name} is given twice")
        sizes[axis] = int(size)
    return sizes


def check_sizes(space: Space, given: Sizes) -> Sizes:
    """Those of the sizes that belong to the exercise. Raises FoldspecError if no case can have them."""
    own = {name: size for name, size in given.items() if name in space.axes}
    if not own:
        raise FoldspecError(f"size: {space.spec.name} has none of these axes. Choose from: {', '.join(space.axes)}.")
    for name, axis in space.axes.items():
        if not axis.least <= own.get(name, axis.least) <= axis.most:
            limit = f"least {axis.least}" if own[name] < axis.least else f"most {axis.most}"
            raise FoldspecError(f"size: {name} must be at {limit}")
    if excess := _excess(space, space.with_tied(_least(space, own), space.shortest)):
        raise FoldspecError(f"size: {excess}")
    return own


def _least(space: Space, given: Sizes) -> Sizes:
    return {**{name: axis.least for name, axis in space.axes.items()}, **given}


def cases_at(space: Space, rng: Rng, given: Sizes) -> Iterator[Case]:
    """First an ordinary call in each dtype, with the default options if they fit. Axes that are left out stay small."""
    array, elements = CoveringArray(space.common, rng, large=True), 0
    rows = [space.baseline | space.defaults | space.cheapest, space.baseline]
    rows += [space.baseline | space.defaults | {DTYPE: name} for name in space.low if name != space.cheapest[DTYPE]]
    ordinary = len(rows)
    rows += [dict(array.row({SURROUNDING_CALLS: "none"}, may_mask=False)) for _ in range(_MOST_CASES - len(rows))]
    for number, row in enumerate(rows, start=1):
        attempts = ((row, given), ({**row, **space.shortest}, given), ({**row, **space.shortest}, _least(space, given)))
        drafts = ((levels, space.draft(rng, levels, sizes)) for levels, sizes in attempts)
        for levels, draft in islice((each for each in drafts if not _excess(space, each[1].sizes)), 1):
            elements += sum(space.signature.elements(draft.sizes))
            if number > ordinary and elements > _ELEMENTS:
                return
            case = space.build(rng, draft, levels, freezes=False)
            if number == 1 and not given.items() <= case.sizes.items():
                raise FoldspecError(f"size: the exercise's conditions allow no such case; one has {case.sizes_text}")
            yield named(f"own-size-{number}", case)


def _excess(space: Space, sizes: Sizes) -> str | None:
    signature = space.spec.signature
    elements = signature.elements(sizes)
    names = [field.name for field in signature.inputs + signature.outputs]
    largest = max(elements)
    name = dict(zip(elements, names, strict=False)).get(largest, "a tensor in the reference")
    if largest > MOST_IN_A_TENSOR:
        return f"{name} would have {largest:,} elements, and the limit is {MOST_IN_A_TENSOR:,}"
    if sum(elements) > MOST_IN_A_CASE:
        return f"the tensors would have {sum(elements):,} elements in all, and the limit is {MOST_IN_A_CASE:,}"
    needed = BYTES_PER_ELEMENT * sum(elements)
    if hasattr(os, "sysconf") and needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        return f"the reference would need about {needed / 1e9:.0f} GB, and this machine has {memory / 1e9:.0f} GB"
    return None
