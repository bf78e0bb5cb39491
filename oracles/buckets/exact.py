"""The buckets as plain loops over pairs of tokens. Sums are exact, and rounded once."""

import math
from typing import NamedTuple

import numpy as np

from foldspec.definition.case import GRADIENT, Array, Case
from foldspec.spec.buckets.declaration import radii


class Token(NamedTuple):
    mask: bool
    residue_index: int
    asym_id: int
    token_index: int
    entity_id: int
    sym_id: int


# Residue bucket, token bucket, symmetry bucket, same entity.
Pair = tuple[int, int, int, bool]
INVALID: Pair = (-1, -1, -1, False)


def token_rows(case: Case) -> list[list[Token]]:
    columns = [case[name].tolist() for name in Token._fields]
    return [[Token(*token) for token in zip(*row, strict=True)] for row in zip(*columns, strict=True)]


def bucket(offset: int, radius: int) -> int:
    return 0 if offset < -radius else 2 * radius if offset > radius else offset + radius


def relate(i: Token, j: Token, r: int, c: int) -> Pair:
    if not (i.mask and j.mask):
        return INVALID
    same_chain = i.asym_id == j.asym_id
    same_residue = i.residue_index == j.residue_index
    residue = bucket(i.residue_index - j.residue_index, r) if same_chain else 2 * r + 1
    token = bucket(i.token_index - j.token_index, r) if same_chain and same_residue else 2 * r + 1
    symmetry = bucket(i.sym_id - j.sym_id, c) if not same_chain else 2 * c + 1
    return residue, token, symmetry, i.entity_id == j.entity_id


def one_hot(position: int, width: int) -> list[int]:
    return [int(column == position) for column in range(width)]


def features_of(pair: Pair, r: int, c: int) -> list[int]:
    residue, token, symmetry, same_entity = pair
    return one_hot(residue, 2 * r + 2) + one_hot(token, 2 * r + 2) + [int(same_entity)] + one_hot(symmetry, 2 * c + 2)


def affords(case: Case) -> bool:
    """Every small case, and any other that takes up to about 10 ms."""
    pairs, features = case.sizes["B"] * case.sizes["N"] ** 2, case.sizes["F"]
    return case.is_small or pairs * (20 + features + 10 * case.sizes["C"]) + 500 * features <= 500_000


def exact(case: Case) -> dict[str, Array]:
    r, c = radii(case)
    # Few pairs differ, so each distinct one is projected once.
    distinct: dict[Pair, int] = {}
    which = np.array(
        [
            [[distinct.setdefault(relate(i, j, r, c), len(distinct)) for j in row] for i in row]
            for row in token_rows(case)
        ]
    )
    features = np.array([features_of(pair, r, c) for pair in distinct], dtype=np.int8)
    embedding = np.array([_column_sums(case["weight"][row == 1]) for row in features])
    results = {
        "indices": np.array([pair[:3] for pair in distinct])[which],
        "features": features[which],
        "embedding": embedding[which],
    }
    if case.cotangents:
        # Row k of weight reaches exactly those pairs whose feature k is 1.
        cotangent = case.cotangents.get("embedding", np.zeros(case.output_shapes["embedding"]))
        rows = [_column_sums(cotangent[results["features"][..., k] == 1]) for k in range(case.sizes["F"])]
        results[GRADIENT + "weight"] = np.array(rows)
    return results


def _column_sums(rows: Array) -> list[float]:
    return [math.fsum(column) for column in rows.T.tolist()]
