"""Inputs for masked_sum."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from foldspec.generators import token_masks
from foldspec.generators.calls import named, with_cotangents, with_layouts
from foldspec.generators.generator import Enumeration, Generator
from foldspec.generators.strategies import rngs
from foldspec.spec.case import FLOAT_DTYPES, Case
from foldspec.spec.pooling import SIGNATURE


def build(rng, mask, dtype="float64", **options):
    case = Case(SIGNATURE, {"values": rng.standard_normal(mask.shape).astype(dtype), "mask": mask}, options)
    return with_cotangents(case, rng, ["total"])


def boundary(rng):
    holes = np.array([[True, False, True], [False, False, False]])
    for dtype in FLOAT_DTYPES:
        yield named("scaled", build(rng, holes, dtype, scale=2.0))
        yield named("strided", with_layouts(build(rng, ~holes, dtype), {"values": "transposed"}))


def exhaustive(rng):
    masks = np.array(list(product([False, True], repeat=3)))
    return Enumeration("all 8 masks of length 3", [named("all-masks", build(rng, masks))])


def strategy():
    return st.builds(build, rngs(), token_masks(batch=2, length=4), st.sampled_from(FLOAT_DTYPES))


GENERATOR = Generator(boundary, strategy, exhaustive, free_axes=("B", "L"))
