"""Properties of the buckets that can be checked without an oracle."""

import numpy as np

from foldspec.definition.case import Array, Arrays, Case, Expected
from foldspec.spec.buckets import pairs
from foldspec.spec.buckets.declaration import BUCKETS, blocks, radii


def _bucket_radii(case: Case) -> Array:
    r, c = radii(case)
    return np.array([r, r, c])


def _uses_offset(case: Case) -> Array:
    return np.stack(list(pairs.uses_offset(case).values()), axis=-1)


@BUCKETS.invariant("each block has its sentinel exactly where it has no offset")
def _sentinels_are_placed(case: Case, results: Arrays) -> bool:
    is_sentinel = results["indices"] == 2 * _bucket_radii(case) + 1
    return bool((is_sentinel != _uses_offset(case))[pairs.valid(case)].all())


@BUCKETS.invariant("invalid pairs are -1 and zeros")
def _invalid_pairs_are_blank(case: Case, results: Arrays) -> bool | None:
    invalid = ~pairs.valid(case)
    if not invalid.any():
        return None
    zeros = not results["features"][invalid].any() and not results["embedding"][invalid].any()
    return zeros and bool((results["indices"][invalid] == -1).all())


@BUCKETS.invariant("features agree with indices")
def _features_follow_indices(case: Case, results: Arrays) -> bool:
    columns = blocks(*radii(case))
    return all(
        np.array_equal(
            results["features"][..., columns[block]],
            results["indices"][..., position, None] == np.arange(len(columns[block])),
        )
        for position, block in enumerate(("residue", "token", "symmetry"))
    )


@BUCKETS.invariant("embedding agrees with features")
def _embedding_follows_features(case: Case, results: Arrays) -> bool:
    weight = case["weight"].astype(np.float64)
    # Wider than the tolerance, so that it holds for whatever the oracle accepts.
    slack = 64 * case.sizes["F"] * case.precision.unit * np.abs(weight).max(axis=0)
    return bool((np.abs(results["features"] @ weight - results["embedding"]) <= slack).all())


@BUCKETS.invariant("offsets mirror when i and j swap")
def _offsets_mirror(case: Case, results: Arrays) -> bool:
    both_ways = results["indices"] + results["indices"].swapaxes(1, 2)
    return bool((both_ways == 2 * _bucket_radii(case))[_uses_offset(case) & pairs.valid(case)[..., None]].all())


def _renumbered(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected]:
    # Numbers matter only through their differences, and identities only through equality.
    other = case.with_arrays(
        residue_index=case["residue_index"] - 1000,
        token_index=case["token_index"] + 77,
        sym_id=case["sym_id"] - 5,
        asym_id=3 - case["asym_id"],
        entity_id=-1 - case["entity_id"],
    )
    values = {name: results[name] for name in case.output_shapes}
    return other, Expected(values, {"embedding": 2 * tolerances["embedding"]})


def _permuted(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected]:
    positions = np.arange(case.sizes["N"])
    order = np.concatenate([positions[1::2], positions[::2][::-1]])

    def moved(values: Array) -> Array:
        return values[:, order][:, :, order]

    values = {name: moved(results[name]) for name in case.output_shapes}
    return case.take("N", order), Expected(values, {"embedding": 2 * moved(tolerances["embedding"])})


BUCKETS.relation("renumbering ids changes nothing", _renumbered)
BUCKETS.relation("permuting tokens permutes both pair axes", _permuted)
