"""ESMFold2's relative-position buckets."""

from foldspec.spec.buckets.clauses import CLAUSES, regions, traits
from foldspec.spec.buckets.examples import EXAMPLES
from foldspec.spec.buckets.invariants import INVARIANTS, RELATIONS
from foldspec.spec.buckets.signature import SIGNATURE, VALID_INPUTS, check_values
from foldspec.spec.exercise import Spec

SPEC = Spec(
    SIGNATURE,
    summary="ESMFold2's pair features: residue, token and symmetry offsets in buckets, and a same-entity flag.",
    valid_inputs=VALID_INPUTS,
    clauses=CLAUSES,
    examples=EXAMPLES,
    check_values=check_values,
    regions=regions,
    invariants=INVARIANTS,
    relations=RELATIONS,
    traits=traits,
)
