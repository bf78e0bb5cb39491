"""Inputs for the relative-position buckets."""

from foldspec import generators
from foldspec.generators.buckets.boundary import boundary
from foldspec.generators.buckets.exhaustive import exhaustive
from foldspec.generators.buckets.simpler import simpler
from foldspec.generators.generator import Generator

GENERATOR = Generator(boundary, lambda: generators.bucket_cases(), exhaustive, ("B", "N", "C"), simpler)
