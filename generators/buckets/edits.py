"""Edits of a case that need to know the buckets."""

from collections.abc import Iterator

import numpy as np

from foldspec.spec.buckets.signature import ID_NAMES, feature_count, radii
from foldspec.spec.case import Case


def with_option(case: Case, name: str, value: int) -> Case:
    """weight loses rows, or repeats them."""
    other = case.with_options(**{name: value})
    return other.take("F", np.arange(feature_count(*radii(other))) % case.sizes["F"])


def simpler(case: Case) -> Iterator[Case]:
    for name in case.signature.defaults:
        yield from (with_option(case, name, radius) for radius in _below(case.option(name)))
    if case["weight"].any():
        yield case.with_arrays(weight=np.arange(case["weight"].size).reshape(case["weight"].shape))
    for name in ID_NAMES:
        ranks = np.unique(case[name], return_inverse=True)[1].reshape(case[name].shape)
        yield case.with_arrays(**{name: ranks})
        yield case.with_arrays(**{name: case[name] - case[name].min()})


def _below(radius: int) -> list[int]:
    return sorted({0, 1, radius // 2, radius * 7 // 8, radius - 1} & set(range(radius)))
