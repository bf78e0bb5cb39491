"""Checks, grades and explains PyTorch solutions of exercises: two built in, and any of your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldspec.api import assert_conforms, assert_matches, cases, compare, fuzz, replay
    from foldspec.definition.declaration import exercise
    from foldspec.definition.fields import Complex, Float, Index, Mask, Probabilities, Rotation, Unit
    from foldspec.definition.generator import Axis
    from foldspec.grading.grader import Grader
    from foldspec.reporting.report import Report
    from foldspec.support.errors import FoldspecError

__version__ = "0.5.0"
__all__ = [
    "Axis",
    "Complex",
    "Float",
    "FoldspecError",
    "Grader",
    "Index",
    "Mask",
    "Probabilities",
    "Report",
    "Rotation",
    "Unit",
    "assert_conforms",
    "assert_matches",
    "cases",
    "compare",
    "exercise",
    "fuzz",
    "replay",
]

# Loaded on first use: a candidate's process imports this package too, and must not hold the oracles.
_HOMES = {
    **dict.fromkeys(("assert_conforms", "assert_matches", "cases", "compare", "fuzz", "replay"), "api"),
    **dict.fromkeys(("Complex", "Float", "Index", "Mask", "Probabilities", "Rotation", "Unit"), "definition.fields"),
    "Axis": "definition.generator",
    "exercise": "definition.declaration",
    "FoldspecError": "support.errors",
    "Grader": "grading.grader",
    "Report": "reporting.report",
}
# A confined process cannot read them, so that a file which names them loads only if they are imported beforehand.
PUBLIC_MODULES = ("foldspec.api", "foldspec.definition.declaration", "foldspec.definition.fields")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"foldspec.{_HOMES[name]}"), name)
    if name in ("spec", "oracles", "generators"):
        return import_module(f"foldspec.{name}")
    raise AttributeError(f"module 'foldspec' has no attribute {name!r}")
