"""Chain layouts: the five id arrays and the mask, each [B, N]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldspec.definition.case import Array
from foldspec.spec.buckets.declaration import ID_NAMES

Layout = dict[str, Array]


@dataclass(frozen=True)
class Molecule:
    """`atoms` gives the number of tokens of each residue. Numbers begin at `start`, and jump by `gap` halfway."""

    atoms: Sequence[int]
    copies: int = 1
    start: int = 0
    gap: int = 0


def complex_of(*molecules: Molecule) -> Layout:
    """One row, numbered as ESMFold2's tokenizer numbers it."""
    tokens: list[tuple[int, ...]] = []
    chain = 0
    for entity, molecule in enumerate(molecules):
        for copy in range(molecule.copies):
            for residue, atoms in enumerate(molecule.atoms):
                number = molecule.start + residue + molecule.gap * (2 * residue >= len(molecule.atoms))
                tokens += [(number, chain, len(tokens) + atom, entity, copy) for atom in range(atoms)]
            chain += 1
    return unmasked(dict(zip(ID_NAMES, np.array(tokens).T[:, None], strict=True)))


def unmasked(ids: Layout) -> Layout:
    return {**ids, "mask": np.ones(ids["asym_id"].shape, bool)}


def stacked(rows: Sequence[Layout]) -> Layout:
    """A batch. Short rows are padded with masked tokens whose ids are 0, and so look like part of a real chain."""
    length = max(row["mask"].shape[1] for row in rows)
    return {
        name: np.concatenate([np.pad(row[name], ((0, 0), (0, length - row[name].shape[1]))) for row in rows])
        for name in rows[0]
    }


def shifted(layout: Layout, origin: int) -> Layout:
    return {**layout, **{name: layout[name] + origin for name in ID_NAMES}}


def reordered(layout: Layout, order: Array) -> Layout:
    return {name: values[:, order] for name, values in layout.items()}
