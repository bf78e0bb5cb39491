"""Each pair's three indices and the reason for each, for a person to read."""

from itertools import product

from foldspec.definition.case import Case
from foldspec.definition.table import Table
from foldspec.oracles.buckets.exact import INVALID, Token, exact, relate, token_rows
from foldspec.spec.buckets.clauses import REASONS
from foldspec.spec.buckets.declaration import blocks, radii


def trace(case: Case) -> list[Table]:
    r, c = radii(case)
    results, batch = exact(case), token_rows(case)
    tokens = [(f"{b}, {i}", *token) for b, row in enumerate(batch) for i, token in enumerate(row)]
    reasons, projected = [], []
    for b, row in enumerate(batch):
        for (i, first), (j, second) in product(enumerate(row), repeat=2):
            place = f"{b}, {i}, {j}"
            reasons.append((place, *_reasons(first, second, r, c)))
            ones = results["features"][b, i, j].nonzero()[0]
            projected.append((place, relate(first, second, r, c)[3], ones, results["embedding"][b, i, j]))
    layout = [(block, columns[0], columns[-1]) for block, columns in blocks(r, c).items()]
    return [
        Table("Tokens", [("b, i", *Token._fields), *tokens]),
        Table("Indices", [("b, i, j", *REASONS), *reasons]),
        Table("Feature columns", [("block", "first", "last"), *layout]),
        Table(
            "Features and embedding", [("b, i, j", "same-entity flag", "columns that are 1", "embedding"), *projected]
        ),
    ]


def _reasons(i: Token, j: Token, r: int, c: int) -> list[str]:
    pair = relate(i, j, r, c)
    if pair == INVALID:
        return ["-1: masked"] * 3
    offsets = (i.residue_index - j.residue_index, i.token_index - j.token_index, i.sym_id - j.sym_id)
    return [
        f"{index}: sentinel, {why_sentinel}"
        if index == 2 * radius + 1
        else f"{index}: offset {offset:+d}{', clipped' if abs(offset) > radius else ''}"
        for index, offset, radius, (_, why_sentinel) in zip(pair[:3], offsets, (r, r, c), REASONS.values(), strict=True)
    ]
