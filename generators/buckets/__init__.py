"""Inputs for the relative-position buckets."""

from foldspec.generators.buckets import edits, factors
from foldspec.generators.buckets.by_hand import by_hand
from foldspec.generators.buckets.exhaustive import exhaustive
from foldspec.generators.buckets.strategies import bucket_cases
from foldspec.spec.buckets import BUCKETS

BUCKETS.cases(
    axes=factors.AXES,
    options=factors.OPTIONS,
    factors=factors.FACTORS,
    build=factors.build,
    strategy=bucket_cases(),
    exhaustive=exhaustive,
    peaks=factors.PEAKS,
    regular_sizes={"B": 1, "N": 138, "C": 1},
    by_hand=by_hand,
    simpler=edits.simpler,
)
