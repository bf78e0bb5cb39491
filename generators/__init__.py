"""Hypothesis strategies for the exercises' inputs. docs/python.md shows them in use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldspec.generators.buckets.strategies import bucket_cases, chain_layouts
    from foldspec.generators.head.strategies import head_cases, ignore_patterns, selections
    from foldspec.generators.strategies import token_masks

__all__ = ["bucket_cases", "chain_layouts", "head_cases", "ignore_patterns", "selections", "token_masks"]

# Loaded on first use: the engine builds its boundary cases without importing hypothesis.
_HOMES = {
    "token_masks": "strategies",
    "selections": "head.strategies",
    "ignore_patterns": "head.strategies",
    "head_cases": "head.strategies",
    "chain_layouts": "buckets.strategies",
    "bucket_cases": "buckets.strategies",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
