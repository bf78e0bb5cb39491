"""Right answers for the relative-position buckets."""

from pathlib import Path

from foldspec.oracles.buckets import exact, tolerance, trace
from foldspec.oracles.oracle import Oracle

ORACLE = Oracle(exact.exact, tolerance.expect, trace.trace, Path(__file__).parent)
