"""One row of tokens at any length: what the complex holds, and how it is cropped."""

import numpy as np

from foldspec.definition.case import Array
from foldspec.definition.generator import Rng, by_name
from foldspec.definition.values import FAR
from foldspec.generators.buckets.layouts import Layout, Molecule, complex_of, unmasked
from foldspec.spec.buckets.declaration import ID_NAMES


def _polymer(length: int, copies: int = 1) -> Molecule:
    return Molecule([1] * max(length, 1), copies)


def mixture(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """Copies of a polymer with modified residues, other polymers, ligands and ions, in any order."""
    unit, molecules = max(tokens // 8, 1), list[Molecule]()
    while sum(sum(each.atoms) * each.copies for each in molecules) < tokens:
        modified = np.where(rng.random(unit) < 0.1, rng.integers(2, 9, unit), 1).tolist()
        more = [
            Molecule(modified, 2),
            Molecule([unit + int(rng.integers(1, 3))], 1 + (tokens > 16)),
            _polymer(1, c + 2),
        ]
        more += [_polymer(int(rng.integers(unit, 2 * unit + 1)))]
        molecules += [more[position] for position in rng.permutation(len(more))]
    return complex_of(*molecules)


def scrambled(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """Ids drawn independently, from so few values around the clips that every kind of coincidence occurs."""

    def around(radius: int) -> Array:
        marks = rng.choice([-1, 0, 1, radius, radius + 2, 3 * radius + 4], tokens)
        return np.where(rng.random(tokens) < 0.75, marks, rng.integers(2 * radius + 2, size=tokens))

    def mostly_zero(values: Array, share: float) -> Array:
        return np.asarray(values * (rng.random(tokens) > share))

    residues, chains = mostly_zero(around(r), 0.35), mostly_zero(rng.choice([-1, 2], tokens), 0.55)
    ids = residues, chains, around(r), rng.integers(-1, 2, tokens), around(c)
    return unmasked({name: values[None] for name, values in zip(ID_NAMES, ids, strict=True)})


def monomer(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    return complex_of(_polymer(tokens))


def _copies(rng: Rng, tokens: int) -> int:
    """A number that divides the tokens evenly, if there is one."""
    return int(rng.choice([count for count in (3, 4, 6) if tokens % count == 0] or [2, 3]))


def oligomer(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    chains = _copies(rng, tokens)
    return complex_of(_polymer(-(-tokens // chains), chains))


def ligand_copies(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    chains = _copies(rng, tokens)
    return complex_of(Molecule([-(-tokens // chains)], chains))


def unlike_chains(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    return complex_of(*(_polymer(int(length) + 1) for length in rng.dirichlet([3] * int(rng.integers(2, 5))) * tokens))


def many_chains(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """Ions and dipeptides: many copies of one, and many entities."""
    copies = int(tokens * (0.5 if tokens > 600 else rng.choice([0, 0.5, 0.97])))
    lengths = rng.choice([1, 1, 1, 2][: 3 if tokens > 32 else 4], tokens - copies)
    return complex_of(_polymer(1, copies + 1), *map(_polymer, lengths.tolist()))


def large_ligand(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    residues = min(tokens // 5, 3)
    molecules = [_polymer(residues), Molecule([tokens - residues])]
    return complex_of(*molecules[:: rng.choice([1, -1])])


def all_atoms(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """One chain with a token for each atom, so that the edges of tiles cut its residues."""
    return complex_of(Molecule(rng.integers(3, min(tokens // 3, 11) + 4, tokens // 3 + 1).tolist()))


def bound_ligand(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """A polymer, and a residue that holds a little over half of the tokens."""
    residues = 2 * tokens // 5
    return complex_of(_polymer(residues), Molecule([tokens - residues]))


def colliding(rng: Rng, tokens: int, r: int, c: int) -> Layout:
    """Residues of two chains that lie a round number apart, so that a key packed from chain and residue repeats."""
    second = np.arange(tokens) % 8 == 1
    residues = np.resize(rng.permutation(FAR), tokens) * ~second
    ids = residues, second * 1, rng.integers(r + 2, size=tokens), second * 1, rng.integers(c + 2, size=tokens)
    return unmasked({name: values[None] for name, values in zip(ID_NAMES, ids, strict=True)})


def window(rng: Rng, tokens: int) -> Array:
    return np.arange(tokens) + rng.integers(1, tokens + 1)


def spatial(rng: Rng, tokens: int) -> Array:
    """Stretches of several chains, in their order."""
    nearness = np.repeat(rng.random(2 * tokens), rng.integers(1, tokens // 12 + 2))[: 2 * tokens]
    return np.sort(np.argsort(nearness, kind="stable")[:tokens])


def in_blocks(rng: Rng, tokens: int) -> Array:
    """A chain or a residue stops, and goes on later."""
    blocks = np.array_split(np.arange(tokens), 4)
    return np.concatenate(
        [blocks[position] for position in ([0, 2, 1, 3], [1, 2, 3, 0], [0, 3, 2, 1])[rng.integers(3)]]
    )


def shuffled(rng: Rng, tokens: int) -> Array:
    """In half of the cases the ends stay, and suggest an order that is not there."""
    order, ends = np.arange(tokens), int(rng.integers(2))
    rng.shuffle(order[ends : tokens - ends])
    return order


# From the number of tokens, which each may exceed, and the two radii.
COMPLEXES = by_name(scrambled, mixture, monomer, oligomer, many_chains, large_ligand)
COMPLEXES |= by_name(unlike_chains, ligand_copies, colliding, all_atoms, bound_ligand)
# The size of the complex, as a multiple of the crop's; and the positions that are kept, in their new order.
CROPS = {
    "whole": (1, lambda rng, tokens: np.arange(tokens)),
    "window": (2, window),
    "spatial": (2, spatial),
    "in blocks": (1, in_blocks),
    "shuffled": (1, shuffled),
    "descending": (1, lambda rng, tokens: np.arange(tokens)[::-1]),
}
