"""ESMFold2's relative-position buckets."""

from foldspec.spec.buckets import clauses, examples, invariants
from foldspec.spec.buckets.declaration import BUCKETS

__all__ = ["BUCKETS", "clauses", "examples", "invariants"]
