"""Checks PyTorch solutions of two protein-modelling exercises against exact oracles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldspec.api import assert_conforms, assert_matches, fuzz
    from foldspec.errors import FoldspecError
    from foldspec.report import Report

__version__ = "0.2.0"
__all__ = ["FoldspecError", "Report", "assert_conforms", "assert_matches", "fuzz"]

# Loaded on first use: a candidate's process imports this package too, and must not hold the oracles.
_HOMES = dict.fromkeys(__all__, "api") | {"FoldspecError": "errors", "Report": "report"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"foldspec.{_HOMES[name]}"), name)
    if name in ("spec", "oracles", "generators"):
        return import_module(f"foldspec.{name}")
    raise AttributeError(f"module 'foldspec' has no attribute {name!r}")
