"""Other ways of numbering a complex than the tokenizer's."""

import numpy as np

from foldspec.definition.case import Array
from foldspec.definition.generator import Rng, by_name
from foldspec.definition.values import FAR
from foldspec.generators.buckets.layouts import Layout
from foldspec.spec.buckets.declaration import ID_NAMES

_PRIME = 2**31 - 1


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


NUMBERINGS = {"as tokenized": lambda rng, layout: layout}
NUMBERINGS |= by_name(with_jumps, recounted, misleading, from_origin, far_apart, at_type_edges, unresolved, resumed)
