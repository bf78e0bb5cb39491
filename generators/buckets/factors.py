"""The ways in which calls of the buckets differ, and a case from one choice of each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Case
from foldspec.definition.generator import Axis, Draft, Factor, Peak, Rng, constants
from foldspec.definition.values import FINE_PATTERNS, patterns
from foldspec.generators.buckets import complexes
from foldspec.generators.buckets.build import WEIGHTS, bucket_case
from foldspec.generators.buckets.layouts import Layout, reordered
from foldspec.spec.buckets.declaration import ID_NAMES, SIGNATURE

# A large batch repeats this many rows, under other masks.
_DISTINCT_ROWS = 13

AXES = {
    "B": Axis(thin=(2, 3), middling=2, large=256),
    "N": Axis(thin=(7, 12), middling=33, large=256, narrows=True),
    "C": Axis(thin=(2, 4), middling=2, large=1024),
}

_TELLING = {"complex": "mixture", "constant ids": "none", "mask": "scattered", "weight": "ordinary"}
_SCRAMBLED = _TELLING | {"complex": "scrambled", "mask": "whole", "numbering": "as tokenized"}
_MANY_CHAINS = {"complex": "many chains", "crop": "shuffled", "numbering": "as tokenized", "mask": "whole"}
_NARROW = {"residue_radius": "1", "chain_radius": "1"}
_DEFAULT = {"residue_radius": "left out", "chain_radius": "left out"}
PEAKS = {
    # More features than float32 can count.
    "default-radii": Peak({"B": 1, "N": 349, "C": 4}, _TELLING | _DEFAULT | {"dtype": "float32"}),
    "crop-512": Peak({"B": 1, "N": 512, "C": 1}, _TELLING | _NARROW | {"dtype": "float32", "mask": "padded"}),
    "past-512": Peak(
        {"B": 1, "N": 531, "C": 1}, _TELLING | _NARROW | {"dtype": "float32", "mask": "long runs", "crop": "whole"}
    ),
    "crop-768": Peak({"B": 1, "N": 768, "C": 1}, _TELLING | _NARROW | _MANY_CHAINS | {"dtype": "float32"}),
    "past-1024": Peak({"B": 1, "N": 1031, "C": 1}, _TELLING | _NARROW | {"dtype": "float64", "chain_radius": "0"}),
    "inference": Peak({"B": 1, "N": 179, "C": 8}, _TELLING | _DEFAULT | {"dtype": "float32", "gradients": "none"}),
    "real-inference": Peak(
        {"B": 1, "N": 349, "C": 4}, _TELLING | _DEFAULT | {"dtype": "float32", "gradients": "none"}, is_costly=True
    ),
    "real-width": Peak(
        {"B": 1, "N": 259, "C": 131}, _TELLING | _NARROW | {"dtype": "float32", "gradients": "none"}, is_costly=True
    ),
    "real-training": Peak({"B": 1, "N": 131, "C": 259}, _TELLING | _NARROW | {"dtype": "float32"}, is_costly=True),
    # The three buckets together take more than 15 bits.
    "wide-radii": Peak(
        {"B": 1, "N": 259, "C": 1},
        _TELLING | _NARROW | _MANY_CHAINS | {"dtype": "float32"},
        {"residue_radius": 35, "chain_radius": 5},
        is_costly=True,
    ),
    # A symmetry bucket can equal the other two's sentinel.
    "many-copies": Peak(
        {"B": 1, "N": 259, "C": 1},
        _TELLING | _NARROW | _MANY_CHAINS | {"dtype": "float32"},
        {"chain_radius": 5},
        is_costly=True,
    ),
    # No budget of pairs divides a prime batch evenly. In float32, so long a sum could lose a row unseen.
    "full-batch": Peak(
        {"B": 11, "N": 619, "C": 1},
        _TELLING | {"dtype": "float64", "residue_radius": "0", "chain_radius": "0"},
        is_costly=True,
    ),
    "few-tokens": Peak({"B": 3, "N": 131, "C": 1}, _TELLING | _NARROW | {"mask": "sparse"}),
    "many-rows": Peak({"B": 4357, "N": 4, "C": 1}, _SCRAMBLED | _NARROW),
    "wide": Peak({"B": 2, "N": 4, "C": 4357}, _SCRAMBLED | _NARROW),
    # Twice these radii pass what half precision counts, and an identity table of all features still fits in memory.
    "far-residues": Peak({"B": 1, "N": 5, "C": 1}, _SCRAMBLED | _NARROW, {"residue_radius": 1030}),
    "far-copies": Peak({"B": 1, "N": 5, "C": 1}, _SCRAMBLED | _NARROW, {"chain_radius": 1030}),
    # Twice these pass what 16 bits hold.
    **{
        f"farthest-{name}": Peak({"B": 1, "N": 5, "C": 1}, _SCRAMBLED | _NARROW, {name: 16400}, is_extra=True)
        for name in _NARROW
    },
}


def _radius(name: str, usual: st.SearchStrategy[int], costly: list[str], regular: str) -> Factor:
    # Twice a wide radius passes what 8 bits hold, signed or not.
    wide = st.sampled_from([70, 130, 300])
    levels = {"1": st.just(1), "2 or 3": st.integers(2, 3), "0": st.just(0), "usual": usual, "wide": wide}
    return Factor(name, levels, fine=["usual"], costly=["wide", *costly], regular=[regular])


OPTIONS = (
    # At a radius of 1, a gap in the numbering gives the same bucket as none.
    _radius("residue_radius", st.sampled_from([4, 5, 8, 16, 32, 33, 40, 64]), ["left out"], "2 or 3"),
    _radius("chain_radius", st.sampled_from([4, 5, 9, 32]), [], "1"),
)

_COMPLEXES: dict[str, complexes.Complex] = {
    "scrambled": complexes.scrambled,
    "mixture": complexes.mixture,
    "monomer": complexes.monomer,
    "oligomer": complexes.oligomer,
    "many chains": complexes.many_chains,
    "large ligand": complexes.large_ligand,
    "unlike chains": complexes.unlike_chains,
    "ligand copies": complexes.ligand_copies,
    "colliding": complexes.colliding,
    "all atoms": complexes.all_atoms,
    "bound ligand": complexes.bound_ligand,
}
# Each with the size of the complex that it is cut from, as a multiple of its own.
_CROPS: dict[str, tuple[int, complexes.Crop]] = {
    "whole": (1, lambda rng, tokens: np.arange(tokens)),
    "window": (2, complexes.window),
    "spatial": (2, complexes.spatial),
    "in blocks": (1, complexes.in_blocks),
    "shuffled": (1, complexes.shuffled),
    "descending": (1, lambda rng, tokens: np.arange(tokens)[::-1]),
}
_NUMBERINGS: dict[str, complexes.Numbering] = {
    "as tokenized": lambda rng, layout: layout,
    "jumps": complexes.with_jumps,
    "recounted": complexes.recounted,
    "misleading": complexes.misleading,
    "far origin": complexes.from_origin,
    "far apart": complexes.far_apart,
    "edges of a type": complexes.at_type_edges,
    "unresolved": complexes.unresolved,
    "resumed chains": complexes.resumed,
}
_ONE_ID = st.sampled_from(ID_NAMES)
FACTORS = (
    Factor(
        "complex",
        constants(_COMPLEXES),
        fine=["unlike chains", "ligand copies", "colliding", "all atoms", "bound ligand"],
        regular=["monomer", "oligomer", "ligand copies", "all atoms"],
    ),
    Factor("crop", constants(_CROPS), regular=["whole"]),
    Factor("numbering", constants(_NUMBERINGS), fine=["unresolved", "resumed chains"], regular=["as tokenized"]),
    Factor(
        "mask",
        patterns(few=2),
        fine=FINE_PATTERNS,
        narrowing=["nothing"],
        regular=["whole", "padded"],
    ),
    Factor("masked ids", constants({"kept": None, "zero": 0, "far": 10**9, "-1": -1}), fine=["-1"]),
    # A structure often lacks the ends of its chains, where code looks up what holds for a whole chain.
    Factor(
        "ends of chains",
        constants({"as the mask has them": False, "missing": True}),
        fine=["missing"],
        usually_plain=True,
        regular=["as the mask has them"],
    ),
    # Ids that are the same throughout invite a shortcut.
    Factor(
        "constant ids",
        {
            "none": st.just(()),
            "one": _ONE_ID.map(lambda name: {name}),
            "chain labels": st.just({"entity_id", "sym_id"}),
            "most": _ONE_ID.map(lambda name: set(ID_NAMES) - {name, "asym_id" if name == "sym_id" else name}),
        },
        usually_plain=True,
    ),
    Factor("labels", constants({"as numbered": False, "hashed": True}), fine=["hashed"], usually_plain=True),
    Factor("first row", constants({"like the rest": False, "a plain chain": True}), usually_plain=True),
    Factor(
        "weight",
        constants({name: name for name in WEIGHTS}),
        fine=WEIGHTS.keys() - {"ordinary", "offset", "tiny", "huge"},
        narrowing=["zero", "constant"],
        usually_plain=True,
    ),
)


def build(rng: Rng, draft: Draft) -> Case:
    batch, length, channels = (draft.sizes[axis] for axis in "BNC")
    rows = [_row(rng, draft) for _ in range(min(batch, _DISTINCT_ROWS))]
    layout = {name: np.resize(np.vstack([row[name] for row in rows]), (batch, length)) for name in ID_NAMES}
    if draft.drawn["labels"]:
        layout |= {name: complexes.hashed(rng, layout[name]) for name in ("asym_id", "entity_id")}
    layout["mask"] = draft.drawn["mask"](rng, batch, length)
    if draft.drawn["first row"] and batch > 1:
        for name, values in complexes.monomer(rng, length, 0, 0).items():
            layout[name][0] = values[0]
    for name in draft.drawn["constant ids"]:
        layout[name][:] = layout[name][0, 0]
    if draft.drawn["ends of chains"]:
        layout |= complexes.without_ends(layout)
    if (filler := draft.drawn["masked ids"]) is not None:
        layout |= {name: np.where(layout["mask"], layout[name], filler) for name in ID_NAMES}
    return bucket_case(rng, layout, channels, draft.dtype, draft.drawn["weight"], **draft.options)


def _row(rng: Rng, draft: Draft) -> Layout:
    length, (multiple, crop) = draft.sizes["N"], draft.drawn["crop"]
    whole = draft.drawn["complex"](rng, multiple * length, *_radii(draft.options))
    numbered: Layout = draft.drawn["numbering"](rng, reordered(whole, np.arange(multiple * length)))
    return reordered(numbered, crop(rng, length))


def _radii(options: Mapping[str, Any]) -> list[int]:
    return [int(options.get(name, default)) for name, default in SIGNATURE.defaults.items()]
