"""Inputs for the vocabulary head."""

from importlib import import_module

from foldspec.generators.generator import Generator
from foldspec.generators.head.boundary import boundary
from foldspec.generators.head.exhaustive import exhaustive
from foldspec.generators.head.simpler import simpler

GENERATOR = Generator(
    boundary, lambda: import_module(f"{__name__}.strategies").head_cases(), exhaustive, ("B", "L", "C"), simpler
)
