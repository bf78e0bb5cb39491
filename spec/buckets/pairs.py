"""How the tokens of a case relate, as [B, N, N] arrays."""

from foldspec.definition.case import Array, Case


def valid(case: Case) -> Array:
    return case["mask"][:, :, None] & case["mask"][:, None, :]


def offsets(case: Case, ids: str) -> Array:
    return case[ids][:, :, None] - case[ids][:, None, :]


def same(case: Case, ids: str) -> Array:
    equal: Array = case[ids][:, :, None] == case[ids][:, None, :]
    return equal


def uses_offset(case: Case) -> dict[str, Array]:
    """For each bucket, in the order of `indices`, the pairs that get an offset and not the sentinel."""
    chain = same(case, "asym_id")
    return {"residue": chain, "token": chain & same(case, "residue_index"), "symmetry": ~chain}
