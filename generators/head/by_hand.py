"""The head cases that no factor expresses."""

from collections.abc import Iterator

import numpy as np

from foldspec.definition.calls import named
from foldspec.definition.case import FLOAT_DTYPES, Case
from foldspec.definition.generator import Rng
from foldspec.generators.head.build import STATES, head_case, with_gradients
from foldspec.spec.head.declaration import MODES


def by_hand(rng: Rng) -> Iterator[Case]:
    neighbours = np.array([[[before, state] for state in STATES] for before in STATES]).reshape(8, 16)
    for mode, dtype in zip(MODES, FLOAT_DTYPES, strict=True):
        case = head_case(rng, neighbours, 2, 3, dtype, mode=mode)
        yield named(f"every-pair-of-states-{mode}", with_gradients(case, rng))
    # As small as a variance can be in each dtype, below any floor that code may put under it.
    for eps, dtype in zip((1e-19, 1e-90), FLOAT_DTYPES, strict=True):
        case = head_case(rng, np.zeros((2, 3), int), dtype=dtype, regime="variance-near-eps", eps=eps)
        yield named("least-eps", with_gradients(case, rng))
