"""Inputs for the vocabulary head."""

from foldspec import generators
from foldspec.generators.generator import Generator
from foldspec.generators.head.boundary import boundary
from foldspec.generators.head.exhaustive import exhaustive
from foldspec.generators.head.simpler import simpler

GENERATOR = Generator(boundary, lambda: generators.head_cases(), exhaustive, ("B", "L", "C"), simpler)
