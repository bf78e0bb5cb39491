"""Strategies that suit any exercise."""

from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from foldspec.definition.calls import with_cotangents, with_layouts
from foldspec.definition.case import LAYOUTS, Array, Case
from foldspec.definition.generator import Rng


def require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise InvalidArgument(f"{name}={size} must be at least 1")


def rngs() -> st.SearchStrategy[Rng]:
    """Floats come from a drawn seed: drawing each one is five times slower, and shrinks slowly."""
    return st.integers(0, 2**32 - 1).map(np.random.default_rng)


def flag_rows(row: st.SearchStrategy[list[bool]], batch: int) -> st.SearchStrategy[Array]:
    return st.lists(row, min_size=batch, max_size=batch).map(lambda rows: np.array(rows, dtype=bool))


def flags(length: int, *, usually: bool) -> st.SearchStrategy[list[bool]]:
    """One row in which some positions differ from the usual value, towards which it shrinks."""
    return st.sets(st.integers(0, length - 1)).map(lambda odd: [usually != (t in odd) for t in range(length)])


def token_masks(*, batch: int, length: int) -> st.SearchStrategy[Array]:
    """Bool [batch, length] arrays. A row is all valid, padded on either side, holed, or all masked."""
    require_positive(batch=batch, length=length)
    right_padded = st.integers(0, length).map(lambda padding: [True] * (length - padding) + [False] * padding)
    left_padded = right_padded.map(lambda row: row[::-1])
    return flag_rows(st.just([True] * length) | right_padded | left_padded | flags(length, usually=True), batch)


@st.composite
def calls(draw: st.DrawFn, case: Case, differentiable: Sequence[str]) -> Case:
    """The case with some inputs non-contiguous, and with cotangents for all, one or none of the outputs."""
    layouts = st.dictionaries(st.sampled_from(list(case.arrays)), st.sampled_from(LAYOUTS), max_size=4)
    outputs = st.sampled_from([(), *[tuple(differentiable)] * 4, *((name,) for name in differentiable)])
    return with_cotangents(with_layouts(case, draw(st.just({}) | layouts)), draw(rngs()), draw(outputs))
