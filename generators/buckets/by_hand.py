"""The buckets cases that no factor expresses."""

from collections.abc import Iterator

import numpy as np

from foldspec.generators.buckets.build import DIFFERENTIABLE, bucket_case
from foldspec.generators.buckets.layouts import FAR, Layout, unmasked
from foldspec.generators.calls import named, with_cotangents
from foldspec.generators.generator import Rng
from foldspec.spec.case import Case


def by_hand(rng: Rng) -> Iterator[Case]:
    for radius, dtype in ((1, "float32"), (2, "float64")):
        case = bucket_case(rng, _far_apart(rng), 1, dtype, residue_radius=radius, chain_radius=radius)
        yield named("every-far-distance", with_cotangents(case, rng, DIFFERENTIABLE))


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
