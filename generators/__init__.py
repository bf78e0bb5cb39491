"""Hypothesis strategies for the exercises' inputs. docs/python.md shows them in use."""

from foldspec.definition.strategies import rngs, token_masks
from foldspec.generators.buckets.strategies import bucket_cases, chain_layouts
from foldspec.generators.head.strategies import head_cases, ignore_patterns, selections

__all__ = ["bucket_cases", "chain_layouts", "head_cases", "ignore_patterns", "rngs", "selections", "token_masks"]
