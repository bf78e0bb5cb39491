"""Inputs for the relative-position buckets."""

from foldspec.generators.buckets import factors
from foldspec.generators.buckets.exhaustive import exhaustive
from foldspec.spec.buckets import BUCKETS

BUCKETS.cases(
    options=factors.OPTIONS,
    factors=factors.FACTORS,
    build=factors.build,
    derived=["mask", "weight"],
    exhaustive=exhaustive,
)
