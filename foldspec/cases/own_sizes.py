"""Cases at the sizes that a user asks for."""

import os
import re
from collections.abc import Iterator, Mapping

from foldspec import registry
from foldspec.cases import manners
from foldspec.cases.space import DTYPE, LEFT_OUT, Space, space_of
from foldspec.errors import FoldspecError
from foldspec.generators.calls import named
from foldspec.generators.generator import Rng, Sizes
from foldspec.spec.case import FLOAT_DTYPES, MOST_IN_A_CASE, MOST_IN_A_TENSOR, Case

# The reference holds about this much for each element of a case, and a plain solution less.
BYTES_PER_ELEMENT = 64
_MOST_CASES = 16
# After one case in each dtype, more are added while they hold no more elements than this in all.
_ELEMENTS = 2**26


def parse_sizes(given: str | Mapping[str, int]) -> Sizes:
    """From text such as B=4,L=1024. Each axis must be a free one of some exercise."""
    axes = {axis.casefold(): axis for name in registry.EXERCISES for axis in registry.generator(name).axes}
    text = given if isinstance(given, str) else ",".join(f"{axis}={size}" for axis, size in given.items())
    sizes: dict[str, int] = {}
    for part in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text).strip(", \t")):
        name, _, size = part.partition("=")
        if not re.fullmatch("[1-9][0-9_]{0,17}(?<!_)", size) or "__" in size:
            raise FoldspecError(f"size: write each axis with a whole number from 1 up, as in B=4,L=1024; not {part!r}")
        if name.casefold() not in axes:
            raise FoldspecError(f"size: {name} is no axis that can be set. Choose from: {', '.join(axes.values())}.")
        if axes[name.casefold()] in sizes:
            raise FoldspecError(f"size: {name} is given twice")
        sizes[axes[name.casefold()]] = int(size)
    return sizes


def check_sizes(exercise: str, given: Sizes) -> Sizes:
    """Those of the sizes that belong to the exercise. Raises FoldspecError if no case can have them."""
    space = space_of(exercise)
    axes = space.generator.axes
    own = {name: size for name, size in given.items() if name in axes}
    if not own:
        raise FoldspecError(f"size: {exercise} has none of these axes. Choose from: {', '.join(axes)}.")
    for name, size in own.items():
        if size < axes[name].least:
            raise FoldspecError(f"size: {name} must be at least {axes[name].least}")
    if excess := _excess(space, space.least_sizes(own)):
        raise FoldspecError(f"size: {excess}")
    return own


def cases_at(space: Space, rng: Rng, given: Sizes) -> Iterator[Case]:
    """First an ordinary call in each dtype, with the default options if they fit. Axes that are left out stay small."""
    array, elements = space.array_at_given_sizes(rng), 0
    defaults = {factor.name: LEFT_OUT for factor in space.generator.options}
    rows = [space.plain | defaults | {DTYPE: FLOAT_DTYPES[0]}, space.plain]
    rows += [dict(array.row({manners.COMPANY: "none"}, may_narrow=False)) for _ in range(_MOST_CASES - len(rows))]
    for number, row in enumerate(rows, start=1):
        plainer = row | {name: space.plain[name] for name in defaults}
        least = {name: size for name, size in space.least_sizes(given).items() if name in space.generator.axes}
        attempts = ((row, given), (plainer, given), (plainer, least))
        drafts = ((levels, space.draft(rng, levels, sizes)) for levels, sizes in attempts)
        for levels, draft in drafts:
            if not _excess(space, draft.sizes):
                elements += space.elements(draft.sizes)
                if number > len(FLOAT_DTYPES) and elements > _ELEMENTS:
                    return
                yield named(f"own-size-{number}", space.build(rng, draft, levels))
                break


def _excess(space: Space, sizes: Sizes) -> str | None:
    signature = space.spec.signature
    elements = signature.elements(sizes)
    largest, field = max(zip(elements, signature.inputs + signature.outputs, strict=True), key=lambda each: each[0])
    if largest > MOST_IN_A_TENSOR:
        return f"{field.name} would have {largest:,} elements, and the limit is {MOST_IN_A_TENSOR:,}"
    if sum(elements) > MOST_IN_A_CASE:
        return f"the tensors would have {sum(elements):,} elements in all, and the limit is {MOST_IN_A_CASE:,}"
    needed = BYTES_PER_ELEMENT * sum(elements)
    if hasattr(os, "sysconf") and needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        return f"the reference would need about {needed / 1e9:.0f} GB, and this machine has {memory / 1e9:.0f} GB"
    return None
