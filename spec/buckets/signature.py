"""Arguments, results and valid inputs of the relative-position buckets."""

from foldspec.spec.case import Case
from foldspec.spec.signature import Field, Option, Signature
from foldspec.spec.validity import InvalidCase

ID_NAMES = ("residue_index", "asym_id", "token_index", "entity_id", "sym_id")

SIGNATURE = Signature(
    "esmfold2_relative_position_buckets",
    inputs=(
        Field("residue_index", "int", ("B", "N"), "residue number, from any origin"),
        Field("mask", "bool", ("B", "N"), "True at real tokens"),
        Field("asym_id", "int", ("B", "N"), "chain"),
        Field("token_index", "int", ("B", "N"), "token number; one residue may have many tokens"),
        Field("entity_id", "int", ("B", "N"), "equal for copies of one molecule"),
        Field("sym_id", "int", ("B", "N"), "which copy of its molecule the chain is"),
        Field("weight", "float", ("F", "C"), "projection of the F = 4r + 2c + 7 features"),
    ),
    options=(
        Option("residue_radius", 32, "r: where residue and token offsets are clipped"),
        Option("chain_radius", 2, "c: where symmetry offsets are clipped"),
    ),
    outputs=(
        Field("indices", "int", ("B", "N", "N", "3"), "residue, token and symmetry bucket of each pair"),
        Field("features", "float", ("B", "N", "N", "F"), "the one-hot blocks and the same-entity flag"),
        Field("embedding", "float", ("B", "N", "N", "C"), "features @ weight"),
    ),
    nouns=(
        (("B",), "rows"),
        (("N",), "tokens in a row"),
        (("F",), "features"),
        (("C",), "channels"),
        (("B", "N"), "tokens"),
        (("B", "N", "N"), "pairs"),
    ),
)

VALID_INPUTS = (
    "B, N and C are at least 1, and both radii are at least 0.",
    "weight is finite, on the CPU, and float32 or float64.",
    "Ids are int64 of any sign and order, up to about 2^40. Chain, entity and symmetry ids need not be consistent.",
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


def check_values(case: Case) -> None:
    for name in SIGNATURE.defaults:
        if case.option(name) < 0:
            raise InvalidCase(f"{name}: must be at least 0")
    r, c = radii(case)
    if case.sizes["F"] != feature_count(r, c):
        raise InvalidCase(
            f"weight: must have 4r + 2c + 7 = {feature_count(r, c)} rows for residue_radius={r} and "
            f"chain_radius={c}, but has {case.sizes['F']}"
        )
