"""A head case from its pattern of targets, its sizes and a source of random numbers."""

from typing import Any

import numpy as np

from foldspec.definition.calls import with_cotangents
from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng
from foldspec.definition.packing import as_arrays
from foldspec.definition.values import round_below
from foldspec.generators.head.regimes import REGIMES, ordinary_floats
from foldspec.spec.head.clauses import eligible
from foldspec.spec.head.declaration import SIGNATURE

OUTPUTS = tuple(field.name for field in SIGNATURE.outputs)

# A position's state is a sum of these; 0 is a position that nothing excludes.
MASKED, UNSELECTED, IGNORED = 1, 2, 4
STATES = range(8)


def head_case(
    rng: Rng,
    states: Array,
    channels: int = 4,
    vocabulary: int = 6,
    dtype: str = "float64",
    regime: str = "ordinary",
    **options: Any,
) -> Case:
    """`states` is [B, L]. The case has no cotangents."""

    def ids() -> Array:
        # The highest and lowest ids come first, and then those at the edges of tiles and of narrow integers.
        edges = [edge + step for edge in (100, *(2**bits for bits in range(5, 18))) for step in (-1, 0)]
        inside = rng.permutation([edge for edge in edges if edge < vocabulary])[: states.size // 4]
        # In any narrower integer, a power of two wraps to 0.
        wrapping = [round_below(vocabulary)] * (vocabulary > 256)
        order = [
            np.array([vocabulary - 1, 0, *wrapping, vocabulary - 1, 1]),
            inside,
            rng.integers(vocabulary, size=states.size),
        ]
        return rng.permutation(np.concatenate(order)[: states.size]).astype(np.int64).reshape(states.shape)

    batch, length = states.shape
    ignore_index = options.get("ignore_index", SIGNATURE.defaults["ignore_index"])
    arrays = ordinary_floats(rng, batch, length, channels, vocabulary) | {
        "token_mask": states & MASKED == 0,
        "selected": states & UNSELECTED == 0,
        "tokens": ids(),
        "labels": np.where(states & IGNORED, ignore_index, ids()),
    }
    return REGIMES[regime](Case(SIGNATURE, as_arrays(arrays), options).with_dtype(dtype), rng)


def outputs(case: Case) -> tuple[str, ...]:
    """Every output, or the loss alone where its being connected is in question."""
    return OUTPUTS if eligible(case).any() else ("loss",)


def with_gradients(case: Case, rng: Rng) -> Case:
    return with_cotangents(case, rng, outputs(case))
