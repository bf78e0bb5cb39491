"""Chain layouts: the five id arrays and the mask, each [B, N]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldspec.generators.generator import Rng
from foldspec.spec.buckets.signature import ID_NAMES
from foldspec.spec.case import Array

Layout = dict[str, Array]

# Differences that vanish or change sign in a narrow integer, a float32 or a key packed from two ids.
FAR = (100, 128, 256, 1000, 10**4, 2**15, 2**16, 10**5, 10**6, 2**20, 2**24, 2**31, 2**32, 2**40)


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


def scrambled(rng: Rng, batch: int, length: int, r: int, c: int) -> Layout:
    """Ids drawn independently from ranges so narrow that every kind of coincidence occurs."""
    shape = (batch, length)
    return {
        "residue_index": rng.choice([-1, 0, 0, 0, 1, r, r + 2], shape),
        "asym_id": rng.choice([-1, 0, 0, 0, 2], shape),
        "token_index": rng.integers(-1, r + 3, shape),
        "entity_id": rng.integers(-1, 2, shape),
        "sym_id": rng.integers(-1, c + 3, shape),
        "mask": (rng.random(shape) < 0.85) | (np.arange(length) >= length - 2),
    }


def offset_rows(rng: Rng, residues: Sequence[int], copies: Sequence[int]) -> Layout:
    """Three rows, in which the residue, the token and the symmetry bucket in turn see every difference of the ids."""
    length = len(residues)
    same, apart = np.zeros(length, int), rng.permutation(length)
    ids = {
        "residue_index": [rng.permutation(residues), same, same],
        "asym_id": [same, same, apart],
        "token_index": [apart, rng.permutation(residues), same],
        "entity_id": [same, same, apart % 2],
        "sym_id": [same, same, rng.permutation(copies)],
    }
    return unmasked({name: np.array(rows) for name, rows in ids.items()})


def clip_edges(rng: Rng, r: int, c: int) -> Layout:
    """Offsets just inside, on and beyond each clip, of both signs."""

    def edges(radius: int) -> list[int]:
        return [0, 1, radius, radius + 2, 3 * radius + 4]

    return offset_rows(rng, edges(r), edges(c))


def far_apart(rng: Rng) -> Layout:
    """For each distance in FAR, a row in which each id in turn is all that keeps two tokens apart."""
    far = np.array(FAR)[:, None]
    ids = {
        "residue_index": far * [0, 1, 0, 0, 0, 0],
        "asym_id": far * [0, 0, 0, 1, 0, 0] + [0, 0, 0, 0, 1, -1],
        "token_index": far * [0, 0, 1, 0, 0, 0] + [0, 1, 0, 1, 1, 1],
        "entity_id": far * [0, 0, 0, 1, 0, 1],
        "sym_id": far * [0, 0, 0, 0, 1, 0] + [0, 0, 0, 1, 0, 1],
    }
    order = rng.permutation(6)
    return unmasked({name: values[:, order] for name, values in ids.items()})


def two_clusters(rng: Rng, r: int, c: int) -> Layout:
    """Close ids at both ends of the range, so that no subtracted origin makes them all small."""
    near = clip_edges(rng, r, c)
    far = shifted(near, FAR[-1] - 100)
    return {name: np.hstack([near[name], far[name]]) for name in near}


def shifted(layout: Layout, origin: int) -> Layout:
    return {**layout, **{name: layout[name] + origin for name in ID_NAMES}}


def reordered(layout: Layout, order: Array) -> Layout:
    return {name: values[:, order] for name, values in layout.items()}
