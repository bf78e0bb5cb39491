"""The ways in which calls of the buckets differ, and a case from one choice of each."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Case
from foldspec.definition.generator import Draft, Factor, Rng, constants
from foldspec.definition.packing import as_arrays, unpacked
from foldspec.generators.buckets import complexes, numberings
from foldspec.generators.buckets.layouts import Layout, reordered
from foldspec.spec.buckets.declaration import ID_NAMES, SIGNATURE

# A large batch repeats this many rows, under other masks.
_DISTINCT_ROWS = 13


def _radius(name: str, usual: st.SearchStrategy[int], expensive: list[str], regular: str) -> Factor:
    # Twice a wide radius passes what 8 bits hold, signed or not.
    wide = st.sampled_from([70, 130, 300])
    levels = {"1": st.just(1), "2 or 3": st.integers(2, 3), "0": st.just(0), "usual": usual, "wide": wide}
    return Factor(name, levels, low_priority=["usual"], expensive=["wide", *expensive], regular=[regular])


OPTIONS = (
    # At a radius of 1, a gap in the numbering gives the same bucket as none.
    _radius("residue_radius", st.sampled_from([4, 5, 8, 16, 32, 33, 40, 64]), ["left out"], "2 or 3"),
    _radius("chain_radius", st.sampled_from([4, 5, 9, 32]), [], "1"),
)

_ONE_ID = st.sampled_from(ID_NAMES)
_FACTORS = (
    Factor(
        "complex",
        constants(complexes.COMPLEXES),
        low_priority=["unlike chains", "ligand copies", "colliding", "all atoms", "bound ligand"],
        regular=["monomer", "oligomer", "ligand copies", "all atoms"],
    ),
    Factor("crop", constants(complexes.CROPS), regular=["whole"]),
    Factor("numbering", constants(numberings.NUMBERINGS), ["unresolved", "resumed"], regular=["as tokenized"]),
    Factor("masked ids", constants({"kept": None, "zero": 0, "far": 10**9, "-1": -1}), low_priority=["-1"]),
    # A structure often lacks the ends of its chains, where code looks up what holds for a whole chain.
    Factor(
        "ends of chains",
        constants({"as the mask has them": False, "missing": True}),
        low_priority=["missing"],
        usually_baseline=True,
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
        usually_baseline=True,
    ),
    Factor("labels", constants({"as numbered": False, "hashed": True}), ["hashed"], usually_baseline=True),
    Factor("first row", constants({"like the rest": False, "a plain chain": True}), usually_baseline=True),
)
FACTORS = tuple(replace(each, axes="BN") for each in _FACTORS)


def build(rng: Rng, draft: Draft) -> Case:
    batch, length = draft.sizes["B"], draft.sizes["N"]
    rows = [_row(rng, draft) for _ in range(min(batch, _DISTINCT_ROWS))]
    layout = {name: np.resize(np.vstack([row[name] for row in rows]), (batch, length)) for name in ID_NAMES}
    if draft.drawn["labels"]:
        layout |= {name: numberings.hashed(rng, layout[name]) for name in ("asym_id", "entity_id")}
    layout["mask"] = unpacked(draft.arrays["mask"])
    if draft.drawn["first row"] and batch > 1:
        for name, values in complexes.monomer(rng, length, 0, 0).items():
            layout[name][0] = values[0]
    for name in draft.drawn["constant ids"]:
        layout[name][:] = layout[name][0, 0]
    if draft.drawn["ends of chains"]:
        layout |= numberings.without_ends(layout)
    if (filler := draft.drawn["masked ids"]) is not None:
        layout |= {name: np.where(layout["mask"], layout[name], filler) for name in ID_NAMES}
    arrays = {**draft.arrays, **layout}
    return Case(SIGNATURE, as_arrays({name: arrays[name] for name in SIGNATURE.input}), draft.options)


def _row(rng: Rng, draft: Draft) -> Layout:
    length, (multiple, crop) = draft.sizes["N"], draft.drawn["crop"]
    radii = (draft.options.get(name, default) for name, default in SIGNATURE.defaults.items())
    whole = draft.drawn["complex"](rng, multiple * length, *radii)
    numbered: Layout = draft.drawn["numbering"](rng, reordered(whole, np.arange(multiple * length)))
    return reordered(numbered, crop(rng, length))
