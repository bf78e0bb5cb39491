"""Right answers for the relative-position buckets."""

from pathlib import Path

from foldspec.oracles.buckets import exact, trace
from foldspec.oracles.oracle import Oracle
from foldspec.spec.buckets.signature import SIGNATURE

ORACLE = Oracle(SIGNATURE.name, exact.exact, exact.affords, trace.trace, Path(__file__).parent)
