"""Edits of a case that need to know the buckets."""

from collections.abc import Iterator

import numpy as np

from foldspec.definition.case import Case
from foldspec.spec.buckets.declaration import ID_NAMES


def simpler(case: Case) -> Iterator[Case]:
    for name in case.signature.defaults:
        yield from (case.with_option(name, radius) for radius in _below(case.option(name)))
    if case["weight"].any():
        yield case.with_arrays(weight=np.arange(case["weight"].size).reshape(case["weight"].shape))
    for name in ID_NAMES:
        ranks = np.unique(case[name], return_inverse=True)[1].reshape(case[name].shape)
        yield case.with_arrays(**{name: ranks})
        yield case.with_arrays(**{name: case[name] - case[name].min()})


def _below(radius: int) -> list[int]:
    return sorted({0, 1, radius // 2, radius * 7 // 8, radius - 1} & set(range(radius)))
