"""Right answers for the vocabulary head."""

from pathlib import Path

from foldspec.oracles.folder import add_folder
from foldspec.oracles.head import exact, trace
from foldspec.spec.head import HEAD

add_folder(HEAD, Path(__file__).parent)
HEAD.exact(exact.exact, affords=exact.affords)
HEAD.hook("trace", trace.trace)
# logsumexp(x - x[y]) is a stable form too, and rounds each logit and its gradient at the loss's size.
HEAD.detour({"    shifted =": "    scores = scores - scores.gather(-1, targets[..., None])\n    shifted ="})
