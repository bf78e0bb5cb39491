"""Shrinking steps that need to know the buckets."""

from collections.abc import Iterator

import numpy as np

from foldspec.spec.buckets.signature import ID_NAMES, feature_count, radii
from foldspec.spec.case import Case


def simpler(case: Case) -> Iterator[Case]:
    r, c = radii(case)
    smaller = [(radius, c) for radius in _below(r)] + [(r, radius) for radius in _below(c)]
    for new_r, new_c in smaller:
        other = case.take("F", np.arange(feature_count(new_r, new_c)))
        yield other.with_options(residue_radius=new_r, chain_radius=new_c)
    if case["weight"].any():
        yield case.with_arrays(weight=np.arange(case["weight"].size).reshape(case["weight"].shape))
    for name in ID_NAMES:
        ranks = np.unique(case[name], return_inverse=True)[1].reshape(case[name].shape)
        yield case.with_arrays(**{name: ranks})
        yield case.with_arrays(**{name: case[name] - case[name].min()})


def _below(radius: int) -> list[int]:
    return sorted({0, 1, radius // 2, radius * 7 // 8, radius - 1} & set(range(radius)))
