"""Inputs for masked_sum."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from foldspec.generators import token_masks
from foldspec.generators.calls import named, with_cotangents
from foldspec.generators.generator import Axis, Enumeration, Factor, Generator, constants
from foldspec.generators.strategies import rngs
from foldspec.generators.values import normal, patterns
from foldspec.spec.case import Case
from foldspec.spec.pooling import SIGNATURE


def with_mask(rng, mask):
    return with_cotangents(Case(SIGNATURE, {"values": normal(rng, mask.shape), "mask": mask}), rng, ["total"])


def build(rng, draft):
    mask = draft.drawn["mask"](rng, draft.sizes["B"], draft.sizes["L"])
    return Case(SIGNATURE, {"values": normal(rng, mask.shape), "mask": mask}, draft.options).with_dtype(draft.dtype)


def exhaustive(rng):
    masks = np.array(list(product([False, True], repeat=3)))
    return Enumeration("all 8 masks of length 3", [named("all-masks", with_mask(rng, masks))])


GENERATOR = Generator(
    axes={"B": Axis(thin=(2, 3), middling=5, large=256), "L": Axis(thin=(4, 7), middling=70, large=4096)},
    options=(Factor("scale", constants({"large": 2.0, "negative": -0.5})),),
    factors=(Factor("mask", patterns(few=1), narrowing=["nothing"]),),
    build=build,
    outputs=lambda case: ["total"],
    strategy=st.builds(with_mask, rngs(), token_masks(batch=2, length=4)),
    exhaustive=exhaustive,
)
