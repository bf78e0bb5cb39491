"""Every relation that two tokens can have, at small radii."""

from itertools import product

import numpy as np

from foldspec.definition.calls import named, with_cotangents
from foldspec.definition.generator import Enumeration, Rng
from foldspec.generators.buckets.build import DIFFERENTIABLE, bucket_case
from foldspec.spec.buckets.declaration import ID_NAMES

_LARGEST_RADIUS = 2
_BEYOND_CLIP = 2


def exhaustive(rng: Rng) -> Enumeration:
    cases = []
    for r, c in product(range(_LARGEST_RADIUS + 1), repeat=2):
        near, copies = (range(-radius - _BEYOND_CLIP, radius + _BEYOND_CLIP + 1) for radius in (r, c))
        # Each row: the difference in each of ID_NAMES, then whether each token is valid.
        relations = np.array(list(product(near, (0, 1), near, (0, 1), copies, (0, 1), (0, 1))))
        origins = rng.integers(-3, 4, (len(relations), len(ID_NAMES), 1))
        ids = origins + relations[:, :-2, None] * [1, 0]
        layout = dict(zip(ID_NAMES, ids.swapaxes(0, 1), strict=True)) | {"mask": relations[:, -2:]}
        case = bucket_case(rng, layout, residue_radius=r, chain_radius=c)
        cases.append(named(f"all-relations-r{r}-c{c}", with_cotangents(case, rng, DIFFERENTIABLE)))
    return Enumeration(
        f"all {sum(case.sizes['B'] for case in cases):,} relations of two tokens for radii 0 to {_LARGEST_RADIUS}: "
        "each valid or masked, same or other chain, same or other entity, and each residue, token and symmetry offset "
        f"out to {_BEYOND_CLIP} beyond either clip, in float64, as rows of {len(cases)} batches",
        cases,
    )
