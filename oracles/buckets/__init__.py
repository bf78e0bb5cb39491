"""Right answers for the relative-position buckets."""

from pathlib import Path

from foldspec.oracles.buckets import exact, trace
from foldspec.oracles.folder import add_folder
from foldspec.spec.buckets import BUCKETS

add_folder(BUCKETS, Path(__file__).parent)
BUCKETS.exact(exact.exact, affords=exact.affords)
BUCKETS.hook("trace", trace.trace)
# Centring the weights is stable too, and rounds each at its column's mean.
BUCKETS.detour({"    embedding =": "    weight = weight - (m := weight.detach().mean(0)) + m\n    embedding ="})
