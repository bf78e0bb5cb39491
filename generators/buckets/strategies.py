"""Hypothesis strategies for the buckets."""

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Case
from foldspec.definition.strategies import calls, require_positive, rngs, token_masks
from foldspec.definition.values import FAR
from foldspec.generators.buckets import layouts
from foldspec.generators.buckets.build import DIFFERENTIABLE, bucket_case
from foldspec.generators.buckets.layouts import Layout, Molecule
from foldspec.spec.buckets.declaration import ID_NAMES, SIGNATURE

_MOLECULES = st.builds(
    Molecule,
    atoms=st.lists(st.sampled_from([1, 1, 1, 2, 5]), min_size=1, max_size=5),
    copies=st.integers(1, 5),
    start=st.sampled_from([0, 1, 214, -3]),
    gap=st.sampled_from([0, 0, 1, 30, 787]),
)


@st.composite
def _complexes(draw: st.DrawFn, max_tokens: int) -> Layout:
    whole = layouts.complex_of(*draw(st.lists(_MOLECULES, min_size=1, max_size=3)))
    positions = list(range(whole["mask"].size))
    order = draw(st.just(positions) | st.permutations(positions))
    return layouts.reordered(whole, np.array(order[:max_tokens]))


def _inconsistent(max_tokens: int, r: int, c: int) -> st.SearchStrategy[Layout]:
    def numbers(radius: int) -> st.SearchStrategy[int]:
        return st.sampled_from([0, 0, 1, -1, radius, radius + 1, -radius]) | st.sampled_from([0] * 20 + list(FAR))

    identities = st.sampled_from([0, 0, 0, 1, 1, -1, 2**32])
    tokens = st.lists(
        st.tuples(numbers(r), identities, numbers(r), identities, numbers(c)), min_size=1, max_size=max_tokens
    )
    return tokens.map(lambda rows: layouts.unmasked(dict(zip(ID_NAMES, np.array(rows).T[:, None], strict=True))))


@st.composite
def chain_layouts(
    draw: st.DrawFn, *, max_batch: int = 3, max_tokens: int = 12, residue_radius: int = 32, chain_radius: int = 2
) -> Layout:
    """The five id arrays and `mask`, each [B, N], by argument name.

    A row is a complex of polymers and ligands, perhaps interleaved, or has ids that need not be consistent and
    that lie around the clips of the given radii. Rows are padded to one length.
    """
    require_positive(max_batch=max_batch, max_tokens=max_tokens)
    rows = _complexes(max_tokens) | _inconsistent(max_tokens, residue_radius, chain_radius)
    layout = layouts.stacked(draw(st.lists(rows, min_size=1, max_size=max_batch)))
    batch, length = layout["mask"].shape
    layout["mask"] &= draw(token_masks(batch=batch, length=length))
    return layouts.shifted(layout, draw(st.sampled_from([0, 0, 0, 1, -7, 2**24, -(2**39)])))


@st.composite
def bucket_cases(draw: st.DrawFn, *, max_batch: int = 3, max_tokens: int = 12, max_channels: int = 5) -> Case:
    """Whole valid calls of esmfold2_relative_position_buckets; `case.arguments()` gives the keyword arguments."""
    require_positive(max_channels=max_channels)
    radius = st.integers(0, 4) | st.sampled_from([1, 2, 3, 8, 33, None])
    options = {name: given for name in SIGNATURE.defaults if (given := draw(radius)) is not None}
    r, c = (int(options.get(name, default)) for name, default in SIGNATURE.defaults.items())
    layout = draw(chain_layouts(max_batch=max_batch, max_tokens=max_tokens, residue_radius=r, chain_radius=c))
    channels, dtype = draw(st.integers(1, max_channels)), draw(st.sampled_from(["float64", "float32"]))
    return draw(calls(bucket_case(draw(rngs()), layout, channels, dtype, **options), DIFFERENTIABLE))
