"""Arguments, results and valid inputs of the relative-position buckets."""

from typing import Any

from foldspec.definition.case import Case
from foldspec.definition.declaration import exercise
from foldspec.definition.fields import Float, Index, Mask
from foldspec.definition.generator import Axis

ID_NAMES = ("residue_index", "asym_id", "token_index", "entity_id", "sym_id")


@exercise(
    inputs={
        "residue_index": Index("B N", "residue number, from any origin"),
        "mask": Mask("B N", "True at real tokens"),
        "asym_id": Index("B N", "chain"),
        "token_index": Index("B N", "token number; one residue may have many tokens"),
        "entity_id": Index("B N", "equal for copies of one molecule"),
        "sym_id": Index("B N", "which copy of its molecule the chain is"),
        "weight": Float("F C", "projection of the F = 4r + 2c + 7 features"),
    },
    outputs={
        "indices": Index("B N N 3", "residue, token and symmetry bucket of each pair"),
        "features": Float("B N N F", "the one-hot blocks and the same-entity flag", grad=False),
        "embedding": Float("B N N C", "features @ weight"),
    },
    axes={
        "B": Axis(middling=2, large=256),
        "N": Axis(thin=(7, 12), middling=33, large=256),
        "C": Axis(middling=2, large=1024),
        "F": "4*residue_radius+2*chain_radius+7",
    },
    # At the default radii, these features are more than float32 can count.
    sizes=[{"B": 1, "N": 349, "C": 4}],
    meanings={
        "residue_radius": "r: where residue and token offsets are clipped",
        "chain_radius": "c: where symmetry offsets are clipped",
        "B": "rows",
        "N": "tokens in a row",
        "F": "features",
        "C": "channels",
        "B N": "tokens",
        "B N N": "pairs",
    },
    mutation_is_stated=True,
)
def esmfold2_relative_position_buckets(
    residue_index: Any,
    mask: Any,
    asym_id: Any,
    token_index: Any,
    entity_id: Any,
    sym_id: Any,
    weight: Any,
    residue_radius: int = 32,
    chain_radius: int = 2,
) -> Any:
    """ESMFold2's pair features: residue, token and symmetry offsets in buckets, and a same-entity flag.

    Element [b, i, j] of each result belongs to tokens i and j of row b. Ids may have any sign and order, up to about
    2^40. Chain, entity and symmetry ids need not be consistent.
    """


# oracles/ adds the reference, so that grading and a plain `explain` hold no solution and need no torch.
BUCKETS = esmfold2_relative_position_buckets
SIGNATURE = BUCKETS.signature

BUCKETS.condition("Both radii are at least 0.")(
    lambda residue_radius, chain_radius: min(residue_radius, chain_radius) >= 0
)


def radii(case: Case) -> tuple[int, int]:
    return case.option("residue_radius"), case.option("chain_radius")


def feature_count(r: int, c: int) -> int:
    return 4 * r + 2 * c + 7


def blocks(r: int, c: int) -> dict[str, range]:
    """The columns of `features`, block by block."""
    width = 2 * r + 2
    return {
        "residue": range(width),
        "token": range(width, 2 * width),
        "same_entity": range(2 * width, 2 * width + 1),
        "symmetry": range(2 * width + 1, feature_count(r, c)),
    }
