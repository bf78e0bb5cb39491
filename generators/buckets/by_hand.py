"""The buckets cases that no factor expresses."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from foldspec.definition.calls import named, with_cotangents
from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.generators.buckets.build import DIFFERENTIABLE, bucket_case
from foldspec.generators.buckets.layouts import FAR, Layout, unmasked
from foldspec.spec.buckets.declaration import ID_NAMES


def by_hand(rng: Rng) -> Iterator[Case]:
    for radius, dtype in ((1, "float32"), (2, "float64")):
        case = bucket_case(rng, _far_apart(rng), 1, dtype, residue_radius=radius, chain_radius=radius)
        yield named("every-far-distance", with_cotangents(case, rng, DIFFERENTIABLE))
    # Code that narrows its ids where they fit looks at their size or at their span, and may be out by one.
    for bits in (8, 16, 25, 32):
        half = 2 ** (bits - 1)
        spans = [(0, half - 1), (0, half), (0, 2 * half - 1), (0, 2 * half), (half - 2, half - 1), (1 - half, 2 - half)]
        for low, high in [*spans, (-half, half - 1), (-5 * half // 8, 5 * half // 8)]:
            case = bucket_case(rng, _at_both_ends(low, high), 1, residue_radius=2, chain_radius=1)
            yield named(f"ids-from-{low}-to-{high}", case)
        # The span fits, but not with the radius added.
        case = bucket_case(rng, _at_both_ends(0, half - 9), 1, residue_radius=16, chain_radius=16)
        yield named(f"ids-just-inside-{bits}-bits", case)
    # A key packed from two ids may be guarded by their size alone.
    for far in FAR[:-1]:
        case = bucket_case(rng, _carrying(far), 1, residue_radius=1, chain_radius=1)
        yield named(f"ids-that-carry-at-{far}", case)
    # The last bucket, or the last feature, is just inside or just outside a byte.
    edges = [(r, 1) for r in (30, 62, 63, 64, 127, 128)] + [(1, c) for c in (59, 63, 64, 123, 127, 128)]
    # Or the product of two or three widths is, for 16 bits.
    edges += [(40, 3), (64, 63), (130, 47), (127, 127)]
    for r, c in edges:
        case = bucket_case(rng, _at_both_ends(0, 300), 1, "float32", residue_radius=r, chain_radius=c)
        yield named(f"radii-{r}-and-{c}", with_cotangents(case, rng, DIFFERENTIABLE))


def _at_both_ends(low: int, high: int) -> Layout:
    """Each id in turn sets a token apart from the first, and the last token is masked."""
    steps = np.array([[0, 0, 0, 0, 0], *np.eye(5, dtype=int), [0, 1, 0, 0, 1], [0, 0, 0, 0, 0]])
    ids = dict(zip(ID_NAMES, np.where(steps, high, low).T[:, None], strict=True))
    return ids | {"mask": np.arange(len(steps))[None] < len(steps) - 1}


def _carrying(base: int) -> Layout:
    """Any two ids, as the digits of one number in this base, give two tokens the same, though each is below it."""
    digits = np.array([[0, base - 3], [1, -3]])
    pairs = permutations(np.eye(len(ID_NAMES), dtype=int), 2)
    ids = np.array([digits @ np.array(pair) for pair in pairs])
    return unmasked(dict(zip(ID_NAMES, np.moveaxis(ids, -1, 0), strict=True)))


def _far_apart(rng: Rng) -> Layout:
    """For each distance in FAR, a row in which each id in turn is all that keeps two tokens apart."""
    far = np.array(FAR)[:, None]
    ids = {
        "residue_index": far * [0, 1, 0, 0, 0, 0],
        "asym_id": far * [0, 0, 0, 1, 0, 0] + [0, 0, 0, 0, 1, -1],
        "token_index": far * [0, 0, 1, 0, 0, 0] + [0, 1, 0, 1, 1, 1],
        "entity_id": far * [0, 0, 0, 1, 0, 1],
        "sym_id": far * [0, 0, 0, 0, 1, 0] + [0, 0, 0, 1, 0, 1],
    }
    order = rng.permutation(6)
    return unmasked({name: values[:, order] for name, values in ids.items()})
