"""The tied vocabulary head with masked or causal token losses."""

from foldspec.spec.head import clauses, examples, invariants
from foldspec.spec.head.declaration import HEAD

__all__ = ["HEAD", "clauses", "examples", "invariants"]
