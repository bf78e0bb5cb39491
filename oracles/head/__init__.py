"""Right answers for the vocabulary head."""

from pathlib import Path

from foldspec.oracles.head import exact, tolerance, trace
from foldspec.oracles.oracle import Oracle

ORACLE = Oracle(exact.exact, tolerance.expect, trace.trace, Path(__file__).parent)
