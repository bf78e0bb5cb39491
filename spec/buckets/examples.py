"""Cases small enough to check by hand. They illustrate the clauses, and are a suite's public cases."""

from collections.abc import Sequence

from foldspec.definition.case import Case
from foldspec.definition.validity import parse_case, with_call_details
from foldspec.spec.buckets.declaration import BUCKETS, SIGNATURE, feature_count


def plain_case(length: int, r: int = 1, c: int = 1, **rows: Sequence[int]) -> Case:
    """One row of tokens with weight[k] = k. Unless given, every token is valid and every id is 0."""
    arguments = {field.name: [rows.get(field.name, [int(field.kind == "bool")] * length)] for field in SIGNATURE.inputs}
    weight = [[k] for k in range(feature_count(r, c))]
    return parse_case(SIGNATURE, {**arguments, "weight": weight, "residue_radius": r, "chain_radius": c})


# Two copies of a tripeptide, a dipeptide and two ethanols, numbered as ESMFold2's tokenizer numbers them.
REAL_COMPLEX = plain_case(
    14,
    r=2,
    residue_index=[0, 1, 2, 0, 1, 2, 0, 1, 0, 0, 0, 0, 0, 0],
    token_index=range(14),
    asym_id=[0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4],
    entity_id=[0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2, 2],
    sym_id=[0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1],
)

EXAMPLES = {
    "worked-example": plain_case(
        3, residue_index=[2, 2, 9], mask=[1, 1, 0], asym_id=[0, 1, 0], entity_id=[4, 4, 4], sym_id=[0, 1, 0]
    ),
    "one-chain": plain_case(3, r=2, residue_index=[1, 1, 5], token_index=[0, 1, 2]),
    "three-chains": plain_case(3, token_index=[0, 1, 2], asym_id=[0, 1, 2], entity_id=[0, 0, 1], sym_id=[0, 1, 0]),
    "weight-gradient": with_call_details(
        plain_case(2, r=0, c=0, residue_index=[0, 1]), {}, {"embedding": [[[[1], [2]], [[3], [4]]]]}
    ),
}

for _name, _case in EXAMPLES.items():
    BUCKETS.example(_name, _case)
