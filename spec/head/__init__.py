"""The tied vocabulary head with masked or causal token losses."""

from foldspec.spec.exercise import Spec
from foldspec.spec.head.clauses import CLAUSES, needs_graph, regions, traits
from foldspec.spec.head.examples import EXAMPLES
from foldspec.spec.head.invariants import INVARIANTS, RELATIONS
from foldspec.spec.head.signature import SIGNATURE, VALID_INPUTS, check_values

SPEC = Spec(
    SIGNATURE,
    summary="A vocabulary head whose decoder is its embedding table, with masked or causal token losses.",
    valid_inputs=VALID_INPUTS,
    clauses=CLAUSES,
    examples=EXAMPLES,
    check_values=check_values,
    regions=regions,
    invariants=INVARIANTS,
    relations=RELATIONS,
    traits=traits,
    needs_graph=needs_graph,
)
