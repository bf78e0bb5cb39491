"""Right answers for the vocabulary head."""

from pathlib import Path

from foldspec.oracles.head import exact, trace
from foldspec.oracles.oracle import Oracle
from foldspec.spec.head.signature import SIGNATURE

# logsumexp(x - x[y]) is a stable form too, and rounds each logit and its gradient at the loss's size.
_DETOURS = {"    shifted =": "    scores = scores - scores.gather(-1, targets[..., None])\n    shifted ="}

ORACLE = Oracle(SIGNATURE.name, exact.exact, exact.affords, trace.trace, Path(__file__).parent, _DETOURS)
