"""Per-element tolerances for the buckets, where the only rounding is in sums. docs/tolerances.md gives the method."""

import numpy as np

from foldspec.oracles.buckets.exact import exact
from foldspec.spec.buckets.pairs import valid
from foldspec.spec.case import GRADIENT, UNIT_ROUNDOFF, Case, Expected


def expect(case: Case) -> Expected:
    values, unit = exact(case), UNIT_ROUNDOFF[case.dtype]
    smallest = float(np.finfo(case.dtype).smallest_normal)
    pairs = valid(case)
    # Three additions of four rows err by at most 9 units of the channel's largest weight.
    per_channel = 32 * unit * np.abs(case["weight"]).max(axis=0).astype(np.float64) + smallest
    tolerances = {"embedding": pairs[..., None] * per_channel}
    if "embedding" in case.cotangents:
        features = values["features"][pairs].astype(np.float64)
        sizes = np.abs(case.cotangents["embedding"][pairs]).astype(np.float64)
        growth = 8 * np.sqrt(features.sum(axis=0))[:, None]
        # The second term admits a row that is found as the difference of two sums over all pairs.
        tolerances[GRADIENT + "weight"] = unit * (growth * (features.T @ sizes) + 8 * sizes.sum(axis=0))
    return Expected(values, tolerances)
