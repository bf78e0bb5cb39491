"""One row of tokens at any length: what the complex holds, how it is cropped, and how it is numbered."""

from collections.abc import Callable

import numpy as np

from foldspec.definition.case import Array
from foldspec.definition.generator import Rng
from foldspec.definition.values import FAR
from foldspec.generators.buckets.layouts import Layout, Molecule, complex_of, unmasked
from foldspec.spec.buckets.declaration import ID_NAMES

# From the number of tokens, which it may exceed, and the two radii.
Complex = Callable[[Rng, int, int, int], Layout]
# The positions kept, in their new order, of a complex that has twice as many tokens.
Crop = Callable[[Rng, int], Array]
Numbering = Callable[[Rng, Layout], Layout]

_PRIME = 2**31 - 1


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


def with_jumps(rng: Rng, layout: Layout) -> Layout:
    """Residue numbers begin anywhere and jump, by one or by thousands."""
    residues = layout["residue_index"]
    cuts = rng.choice(residues[0], 3)
    jumps = np.array([1, rng.integers(2, 70), rng.choice([200, 1000, 5000, 40000, 70000])])
    return layout | {"residue_index": residues + (residues[..., None] >= cuts) @ jumps + rng.integers(-3, 300)}


def recounted(rng: Rng, layout: Layout) -> Layout:
    """Other conventions: tokens counted within their residue or chain, and residues counted across chains."""
    residues = layout["residue_index"]
    tokens = _counted_within(layout, residues * rng.integers(2))
    return layout | {"token_index": tokens, "residue_index": _ranks(layout, residues) if rng.integers(2) else residues}


def _ranks(layout: Layout, parts: Array) -> Array:
    """Of each token's chain, and its part of that."""
    return np.unique(np.vstack([layout["asym_id"], parts]), axis=1, return_inverse=True)[1].reshape(1, -1)


def _counted_within(layout: Layout, parts: Array) -> Array:
    tokens, groups = layout["token_index"], _ranks(layout, parts)
    firsts = np.full(groups.max() + 1, tokens.max())
    np.minimum.at(firsts, groups, tokens)
    return np.asarray(tokens - firsts[groups])


def unresolved(rng: Rng, layout: Layout) -> Layout:
    """Each chain lacks some inner residues, at a place of its own, and each residue some atoms after its second."""
    residues, chains = layout["residue_index"], np.unique(layout["asym_id"], return_inverse=True)[1].reshape(1, -1)
    lasts = np.zeros(chains.max() + 1, int)
    np.maximum.at(lasts, chains, residues)
    atoms = _counted_within(layout, residues)
    return layout | {
        "residue_index": residues + 3 * (residues > (rng.random(len(lasts)) * lasts)[chains]),
        "token_index": atoms + 2 * (atoms > 1),
    }


def resumed(rng: Rng, layout: Layout) -> Layout:
    """From the third on, each chain is more of the one two before it."""
    _, starts, chains = np.unique(layout["asym_id"], return_index=True, return_inverse=True)
    chains = chains.reshape(1, -1)
    firsts = starts[chains % 2]
    labels = {name: layout[name][0, firsts] for name in ("asym_id", "entity_id", "sym_id")}
    return layout | labels | {"residue_index": layout["residue_index"] + chains // 2 * chains.size}


def hashed(rng: Rng, labels: Array) -> Array:
    """Names in no order, as from a database, which no two rows of the batch share."""
    factor, offset = rng.integers(1, _PRIME, (2, len(labels), 1))
    return np.asarray((labels % _PRIME * factor + offset) % _PRIME)


def misleading(rng: Rng, layout: Layout) -> Layout:
    """Numbers whose ends, order or range suggest that they count by one, but which repeat, skip or wrap round."""
    changed = {}
    for name in ("residue_index", "token_index"):
        ids = layout[name]
        distinct = np.unique(ids)
        ranks, span = np.searchsorted(distinct, ids), len(distinct) - 1
        uneven = np.concatenate([[0], np.sort(rng.integers(span + 1, size=max(span - 1, 0))), [span]])
        choices = (distinct[uneven[ranks]], ids % max(span // 2, 2), ids)
        changed[name] = choices[rng.choice([0, 0, 1, 2] if name == "token_index" else [0, 0, 1])]
    return layout | changed


def from_origin(rng: Rng, layout: Layout) -> Layout:
    """Each id counts from far below zero, or across the edge of a narrower type."""
    origins = [-1000, 2**15 - 2, 2**24, 2**31 - 2, 2**40 - 2**17, 2 - 2**40]
    shared = rng.choice(origins[2:]) if rng.integers(2) else None
    return layout | {name: layout[name] + (shared or rng.choice(origins)) for name in ID_NAMES}


def far_apart(rng: Rng, layout: Layout) -> Layout:
    """Close ids in clusters that lie far apart, so that no subtracted origin makes them all small."""
    far = (rng.choice(FAR[2:-1]) if rng.integers(2) else 2**39) * rng.choice([1, -1])
    moved = np.arange(layout["mask"].size) >= rng.integers(1, max(layout["mask"].size, 2))
    spread = {name: layout[name] % 4 * far + layout[name] // 4 for name in ("asym_id", "entity_id")}
    return layout | spread | {name: layout[name] + far * moved for name in ("residue_index", "token_index", "sym_id")}


def at_type_edges(rng: Rng, layout: Layout) -> Layout:
    """Ids that just fit a signed integer, and reach both of its ends, so that their differences do not fit."""
    bits = int(rng.choice([16, 32, 32] if layout["mask"].size > 64 else [8, 16, 32]))
    low, high, changed = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, {}
    # Some code keeps the very ends for itself, and some leaves room there.
    margin = rng.choice([0, 0, 2, high // 8, high // 8])
    for name in ID_NAMES:
        ids = layout[name] - layout[name].min()
        upper = ids > rng.integers(max(ids.max(), 1))
        changed[name] = np.where(upper, high - margin - ids.max() + ids, low + margin + ids)
    return layout | changed


def without_ends(layout: Layout) -> Layout:
    """The first and the last token of each run of one chain are masked, and their other ids are stray."""
    joined = np.pad(np.diff(layout["asym_id"]) == 0, ((0, 0), (1, 1)))
    ends = joined[:, :-1] ^ joined[:, 1:]
    stray = {name: np.where(ends, -np.cumsum(ends, 1), layout[name]) for name in ID_NAMES if name != "asym_id"}
    return stray | {"mask": layout["mask"] & ~ends}
