"""Every pattern of targets in a short sequence."""

from itertools import product

import numpy as np

from foldspec.definition.calls import named
from foldspec.definition.generator import Enumeration, Rng
from foldspec.generators.head.build import STATES, head_case, with_gradients
from foldspec.spec.head.clauses import eligible
from foldspec.spec.head.declaration import MODES, REDUCTIONS

_LONGEST = 4
_ROWS = 128


def exhaustive(rng: Rng) -> Enumeration:
    cases, patterns = [], 0
    for length in range(1, _LONGEST + 1):
        states = np.array(list(product(STATES, repeat=length)))
        patterns += len(states)
        for mode, reduction in product(MODES, REDUCTIONS):
            # Rows with equal numbers of targets share a batch, so that empty rows also meet the reduction alone.
            counts = eligible(head_case(rng, states, 2, 2, mode=mode)).sum(axis=1)
            for count in np.unique(counts):
                rows = states[counts == count]
                for start in range(0, len(rows), _ROWS):
                    case = head_case(rng, rows[start : start + _ROWS], 2, 3, mode=mode, reduction=reduction)
                    name = f"all-length-{length}-targets-{count}-from-{start}-{mode}-{reduction}"
                    cases.append(named(name, with_gradients(case, rng)))
    return Enumeration(
        f"all {patterns:,} patterns of token_mask, selected and ignored labels for L = 1 to {_LONGEST}, each in both "
        f"modes and both reductions, in float64, as rows of {len(cases)} batches",
        cases,
    )
