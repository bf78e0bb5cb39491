"""The buckets' requirements, and which elements of the results each one governs."""

from collections.abc import Iterator

import numpy as np

from foldspec.definition.case import GRADIENT, Case, Expected
from foldspec.definition.general import GRADIENT_READING
from foldspec.definition.spec import Region
from foldspec.spec.buckets import pairs
from foldspec.spec.buckets.declaration import BUCKETS, ID_NAMES, blocks, radii

BUCKETS.clause(
    "invalid-pairs",
    "If either token of a pair is masked, its indices are -1 and its features and embedding are zero.",
    reading="Zeros are compared exactly. -0.0 is zero, since multiplying by a mask gives it.",
)
BUCKETS.clause(
    "residue-bucket",
    "Within a chain, indices[..., 0] is clamp(residue_index[i] - residue_index[j] + r, 0, 2r).",
    example="one-chain",
)
BUCKETS.clause("residue-sentinel", "Between chains (asym_id differs), indices[..., 0] is 2r + 1.")
BUCKETS.clause(
    "token-bucket",
    "Within one residue of one chain, indices[..., 1] is clamp(token_index[i] - token_index[j] + r, 0, 2r).",
    example="one-chain",
)
BUCKETS.clause("token-sentinel", "If chain or residue differs, indices[..., 1] is 2r + 1.", example="one-chain")
BUCKETS.clause(
    "symmetry-bucket",
    "Between chains, whatever their entities, indices[..., 2] is clamp(sym_id[i] - sym_id[j] + c, 0, 2c).",
    example="three-chains",
)
BUCKETS.clause("symmetry-sentinel", "Within a chain, indices[..., 2] is 2c + 1.", example="three-chains")
BUCKETS.clause(
    "feature-layout",
    "features is the residue one-hot (2r + 2), the token one-hot (2r + 2), the same-entity flag "
    "and the symmetry one-hot (2c + 2).",
    after=tuple(f"{block}-{part}" for block in ("residue", "token", "symmetry") for part in ("bucket", "sentinel")),
)
BUCKETS.clause(
    "same-entity",
    "Feature 4r + 4 is 1 if the two tokens have equal entity_id, and otherwise 0.",
    after=("feature-layout",),
    example="three-chains",
)
BUCKETS.clause("embedding", "embedding is features @ weight, with the supplied weight.", after=("same-entity",))
BUCKETS.clause(
    "gradients",
    "embedding has the right gradient with respect to weight.",
    after=("embedding", "invalid-pairs"),
    reading=f"{GRADIENT_READING} features needs no gradient.",
    example="weight-gradient",
)

# Why a pair gets an offset, and why the sentinel.
REASONS = {
    "residue": ("same chain", "different chains"),
    "token": ("same chain and residue", "different chain or residue"),
    "symmetry": ("different chains", "same chain"),
}


def regions(case: Case, expected: Expected) -> Iterator[Region]:
    valid = pairs.valid(case)[..., None]
    for result in ("indices", "features", "embedding"):
        yield Region("invalid-pairs", result, ~valid, "a token of the pair is masked")
    for column, (block, uses_offset) in enumerate(pairs.uses_offset(case).items()):
        parts = {"bucket": uses_offset, "sentinel": ~uses_offset}
        for (part, chosen), reason in zip(parts.items(), REASONS[block], strict=True):
            # numpy is many times slower to broadcast along so short an axis.
            where = np.zeros(case.output_shapes["indices"], bool)
            where[..., column] = valid[..., 0] & chosen
            yield Region(f"{block}-{part}", "indices", where, reason)
    # Invalid pairs are blamed first, so these regions can do without a mask as large as the features.
    for block, columns in blocks(*radii(case)).items():
        clause = "same-entity" if block == "same_entity" else "feature-layout"
        inside = np.isin(np.arange(case.sizes["F"]), columns)
        yield Region(
            clause, "features", inside & valid.any(), f"the {block} block is columns {columns[0]} to {columns[-1]}"
        )
    yield Region("embedding", "embedding", valid)
    yield Region("gradients", GRADIENT + "weight")


def traits(case: Case) -> Iterator[str]:
    r, c = radii(case)
    largest_id = max(np.abs(case[name]).max() for name in ID_NAMES)
    facts = {
        "when a token is masked": not case["mask"].all(),
        "when every token of a row is masked": not case["mask"].any(axis=1).all(),
        "when there is more than one chain": not pairs.same(case, "asym_id").all(),
        "when an id is negative": any((case[name] < 0).any() for name in ID_NAMES),
        "when an id is beyond 2^24": largest_id > 2**24,
        "when an id is beyond 2^31": largest_id >= 2**31,
        "when residue_radius is 0": r == 0,
        "when chain_radius is 0": c == 0,
        "when residue_radius is not 32": r != 32,
        "when chain_radius is not 2": c != 2,
        "when the two radii differ": r != c,
    }
    yield from (phrase for phrase, holds in facts.items() if holds)


BUCKETS.hook("regions", regions)
BUCKETS.hook("traits", traits)
