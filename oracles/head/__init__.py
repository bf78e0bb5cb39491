"""Right answers for the vocabulary head."""

from pathlib import Path

from foldspec.oracles.head import exact, trace
from foldspec.oracles.oracle import Oracle
from foldspec.spec.head.signature import SIGNATURE

ORACLE = Oracle(SIGNATURE.name, exact.exact, exact.affords, trace.trace, Path(__file__).parent)
