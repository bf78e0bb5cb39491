"""The sum of each row's valid values, times a scale."""

from foldspec.spec.case import GRADIENT
from foldspec.spec.exercise import Clause, Region, Spec
from foldspec.spec.general import with_general_clauses
from foldspec.spec.signature import Field, Option, Signature
from foldspec.spec.validity import parse_case

SIGNATURE = Signature(
    "masked_sum",
    inputs=(Field("values", "float", ("B", "L"), "what to add"), Field("mask", "bool", ("B", "L"), "True if valid")),
    options=(Option("scale", 1.0, "multiplies each sum"),),
    outputs=(Field("total", "float", ("B",), "each row's scaled sum"),),
)
SPEC = Spec(
    SIGNATURE,
    summary="The sum of each row's valid values, times a scale.",
    valid_inputs=("Any finite values.",),
    clauses=with_general_clauses(
        Clause("total", "total is scale times the sum of the valid values."),
        Clause("gradients", "total has the right gradient.", after=("total",)),
        mutation_is_stated=True,
    ),
    examples={"worked-example": parse_case(SIGNATURE, {"values": [[1, 2, 4]], "mask": [[1, 0, 1]]})},
    check_values=lambda case: None,
    regions=lambda case, expected: [Region("total", "total"), Region("gradients", GRADIENT + "values")],
)
