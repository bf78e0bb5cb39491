"""Inputs for the relative-position buckets."""

from importlib import import_module

from foldspec.generators.buckets.boundary import boundary
from foldspec.generators.buckets.exhaustive import exhaustive
from foldspec.generators.buckets.simpler import simpler
from foldspec.generators.generator import Generator

GENERATOR = Generator(
    boundary, lambda: import_module(f"{__name__}.strategies").bucket_cases(), exhaustive, ("B", "N", "C"), simpler
)
