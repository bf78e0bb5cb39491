"""Inputs for the relative-position buckets."""

from foldspec.generators.buckets import edits, factors
from foldspec.generators.buckets.build import DIFFERENTIABLE
from foldspec.generators.buckets.by_hand import by_hand
from foldspec.generators.buckets.exhaustive import exhaustive
from foldspec.generators.buckets.strategies import bucket_cases
from foldspec.generators.generator import Generator

GENERATOR = Generator(
    axes=factors.AXES,
    options=factors.OPTIONS,
    factors=factors.FACTORS,
    build=factors.build,
    outputs=lambda case: DIFFERENTIABLE,
    strategy=bucket_cases(),
    exhaustive=exhaustive,
    peaks=factors.PEAKS,
    tied_sizes=factors.tied_sizes,
    regular_sizes={"B": 1, "N": 138, "C": 1},
    by_hand=by_hand,
    with_option=edits.with_option,
    simpler=edits.simpler,
)
