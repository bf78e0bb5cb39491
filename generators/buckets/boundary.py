"""The buckets cases that every run covers."""

from collections.abc import Iterator
from itertools import cycle, product

import numpy as np

from foldspec.generators.buckets import layouts
from foldspec.generators.buckets.build import DIFFERENTIABLE, WEIGHTS, bucket_case
from foldspec.generators.buckets.layouts import Layout, Molecule, complex_of, scrambled, stacked
from foldspec.generators.calls import named, reshaped, with_cotangents, with_layouts
from foldspec.generators.generator import Rng
from foldspec.spec.buckets.signature import ID_NAMES
from foldspec.spec.case import FLOAT_DTYPES, LAYOUTS, Case


def boundary(rng: Rng) -> Iterator[Case]:
    for family in (
        _radii,
        _complexes,
        _masks,
        _ids,
        _shapes,
        _floats,
        _inference,
        _layouts,
        _repeats,
        _shortcuts,
        _like_rows,
        _disguises,
        _large,
    ):
        yield from family(rng)


def _case(
    rng: Rng,
    name: str,
    layout: Layout,
    r: int = 2,
    c: int = 1,
    channels: int = 2,
    dtype: str = "float64",
    weights: str = "ordinary",
) -> Case:
    case = bucket_case(rng, layout, channels, dtype, weights, residue_radius=r, chain_radius=c)
    return named(name, with_cotangents(case, rng, DIFFERENTIABLE))


def _radii(rng: Rng) -> Iterator[Case]:
    dtypes = cycle(FLOAT_DTYPES)
    for r, c in [(2, 1), (1, 3), (0, 0), (0, 2), (3, 0), (1, 1), (5, 4)]:
        yield _case(rng, f"scrambled-r{r}-c{c}", scrambled(rng, 2, 9, r, c), r, c, dtype=next(dtypes))
        yield _case(rng, f"clip-edges-r{r}-c{c}", layouts.clip_edges(rng, r, c), r, c, dtype=next(dtypes))
        next(dtypes)
    for r, c in [(32, 2), (40, 9), (70, 1), (1, 70), (130, 3), (2, 130), (300, 260)]:
        yield _case(rng, f"clip-edges-r{r}-c{c}", layouts.clip_edges(rng, r, c), r, c, 1, next(dtypes))
    for name, options in {"defaults": {}, "only-r": {"residue_radius": 3}, "only-c": {"chain_radius": 4}}.items():
        edges = layouts.clip_edges(rng, options.get("residue_radius", 32), options.get("chain_radius", 2))
        yield named(
            name, with_cotangents(bucket_case(rng, edges, 2, next(dtypes), "ordinary", **options), rng, DIFFERENTIABLE)
        )
    # The differences of these marks are every number up to 36.
    ruler = [0, 1, 3, 6, 13, 20, 27, 31, 35, 36]
    yield _case(rng, "every-offset", layouts.offset_rows(rng, ruler, ruler), 32, 6, 1, "float32")


def _complexes(rng: Rng) -> Iterator[Case]:
    peptide, ligand = Molecule([1] * 3, copies=2, start=1), Molecule([3], copies=2)
    mixture = complex_of(peptide, Molecule([1, 2, 1]), ligand)
    complexes = {
        "monomer": complex_of(Molecule([1] * 7)),
        "numbering-gap": complex_of(Molecule([1] * 6, start=212, gap=786)),
        "homomer": complex_of(Molecule([1, 1], copies=5)),
        "heteromer": complex_of(Molecule([1] * 3), Molecule([1] * 2), Molecule([1] * 4, start=1)),
        "ligand": complex_of(Molecule([1, 1]), Molecule([6])),
        "ions": complex_of(Molecule([1], copies=4), Molecule([1], copies=2)),
        "mixture": mixture,
        "interleaved": layouts.reordered(mixture, rng.permutation(mixture["mask"].size)),
        "descending": layouts.reordered(complex_of(peptide, ligand), np.arange(12)[::-1]),
        "padded-batch": stacked([complex_of(peptide), complex_of(Molecule([1, 3]), ligand), complex_of(ligand)]),
        "monomer-then-complex": stacked([complex_of(Molecule([1] * 6)), complex_of(peptide), complex_of(ligand)]),
    }
    for (name, layout), dtype in zip(complexes.items(), cycle(FLOAT_DTYPES), strict=False):
        yield _case(rng, name, layout, dtype=dtype)


def _masks(rng: Rng) -> Iterator[Case]:
    masks = {
        "all-masked": [[0, 0, 0], [0, 0, 0]],
        "only-token-masked": [[0]],
        "one-valid-token": [[0, 0, 1, 0]],
        "masked-row": [[0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]],
        "padding-and-holes": [[1, 1, 1, 1, 1], [0, 0, 1, 1, 1], [1, 1, 1, 0, 0], [1, 0, 1, 0, 1]],
    }
    for (name, mask), dtype in product(masks.items(), FLOAT_DTYPES):
        layout = scrambled(rng, len(mask), len(mask[0]), 2, 1) | {"mask": np.array(mask, bool)}
        yield _case(rng, name, layout, dtype=dtype)


def _ids(rng: Rng) -> Iterator[Case]:
    origins = {"negative": -1000, "near-2^24": 2**24, "near-2^31": 2**31 - 2, "huge": 2**40 - 9, "lowest": 2 - 2**40}
    for (name, origin), dtype in zip(origins.items(), cycle(FLOAT_DTYPES), strict=False):
        layout = stacked([scrambled(rng, 1, 5, 2, 1), layouts.clip_edges(rng, 2, 1)])
        yield _case(rng, f"ids-{name}", layouts.shifted(layout, origin), dtype=dtype)
    yield _case(rng, "ids-far-apart", layouts.far_apart(rng), 1, 1, 1, "float32")
    yield _case(rng, "ids-far-apart", layouts.far_apart(rng), 2, 2, 1)
    yield _case(rng, "ids-in-two-clusters", layouts.two_clusters(rng, 1, 1), 1, 1, 1, "float32")
    yield _case(rng, "ids-all-equal", {name: ids * 0 + 1 for name, ids in scrambled(rng, 1, 4, 2, 1).items()})


def _shortcuts(rng: Rng) -> Iterator[Case]:
    """Ids that are the same throughout invite a shortcut, which is often taken only past some size."""
    varying = [("residue_index",), ("asym_id",), ("token_index",), ("entity_id",), ("asym_id", "sym_id")]
    kinds = {f"only-{names[-1]}-varies": set(ID_NAMES) - set(names) for names in varying}
    kinds |= {f"one-{name}": {name} for name in ID_NAMES}
    for (name, constant), dtype in zip(kinds.items(), cycle(FLOAT_DTYPES), strict=False):
        layout = layouts.unmasked(scrambled(rng, 1, 34, 1, 1))
        yield _case(rng, name, layout | {ids: layout[ids] * 0 for ids in constant}, 1, 1, 1, dtype)


def _like_rows(rng: Rng) -> Iterator[Case]:
    """Rows that differ in one input alone invite computing the first and reusing it."""
    first = layouts.unmasked(scrambled(rng, 1, 12, 1, 1))
    other = scrambled(rng, 1, 12, 1, 1) | {"mask": np.arange(12)[None] != 5}
    rows = {name: first | {name: values} for name, values in other.items()}
    for (name, row), dtype in zip(rows.items(), cycle(FLOAT_DTYPES), strict=False):
        yield _case(rng, f"rows-differ-in-{name}", stacked([first, row, first]), 1, 1, 1, dtype)


def _disguises(rng: Rng) -> Iterator[Case]:
    """Ids whose ends, order or range suggest plain consecutive numbering, or a single chain, and mislead."""
    length = 34
    uneven = np.concatenate([[0], np.sort(rng.integers(length, size=length - 2)), [length - 1]])
    shuffled = np.concatenate([[0], 1 + rng.permutation(length - 2), [length - 1]])
    middle = (np.arange(length) // 12 == 1).astype(int)
    kinds = {
        "sorted": (uneven, shuffled, 0 * middle),
        "shuffled": (shuffled, uneven, 0 * middle),
        "enclosed": (uneven, uneven, middle),
    }
    for name, (residues, tokens, chains) in kinds.items():
        ids = dict(zip(ID_NAMES, (residues, chains, tokens, chains, chains), strict=True))
        yield _case(
            rng, f"disguised-{name}", layouts.unmasked({key: row[None] for key, row in ids.items()}), 1, 1, 1, "float32"
        )


def _shapes(rng: Rng) -> Iterator[Case]:
    # With r = c = 0 there are 7 features, and indices always has 3 columns.
    shapes = [(1, 1, 1), (1, 1, 4), (4, 1, 2), (1, 2, 1), (1, 5, 1), (3, 3, 3), (2, 4, 7), (1, 7, 7), (5, 5, 9)]
    for (batch, length, channels), dtype in zip(shapes, cycle(FLOAT_DTYPES), strict=False):
        r = c = int(7 not in (length, channels))
        layout = scrambled(rng, batch, length, r, c)
        yield _case(rng, f"shape-{batch}x{length}x{channels}", layout, r, c, channels, dtype)


def _floats(rng: Rng) -> Iterator[Case]:
    for weights, dtype in product(list(WEIGHTS)[1:], FLOAT_DTYPES):
        yield _case(rng, f"{weights}-weight", scrambled(rng, 1, 6, 1, 1), 1, 1, 3, dtype, weights)
    for name, scale in (("tiny", 1e-12), ("huge", 1e8)):
        case = _case(rng, f"{name}-cotangents", scrambled(rng, 2, 5, 2, 1))
        yield with_cotangents(case, rng, DIFFERENTIABLE, scale)


def _inference(rng: Rng) -> Iterator[Case]:
    """Calls without gradients, which is where results are cached.

    Each of the last ones changes one thing, so that a cache goes stale if its key leaves that out.
    """
    for dtype, name in product(FLOAT_DTYPES, ("no-gradients", "no-gradients-again")):
        case = with_cotangents(_case(rng, name, scrambled(rng, 2, 6, 2, 1), dtype=dtype), rng, [])
        yield case
    case = reshaped(case, "B", "N")
    yield named("same-contents-other-shape", case)
    case = bucket_case(rng, layouts.unmasked(scrambled(rng, 2, 9, 2, 1)), residue_radius=2, chain_radius=1)
    yield named("before-changes", case)
    other = scrambled(rng, 2, 9, 2, 1) | {"mask": np.arange(18).reshape(2, 9) % 7 > 0, "weight": -case["weight"]}
    for name, values in other.items():
        case = case.with_arrays(**{name: values})
        yield named(f"other-{name}", case)
    for name in case.options:
        radii = {**case.options, name: case.option(name) - 1}
        case = bucket_case(rng, dict(case.arrays), **radii)
        yield named(f"other-{name}", case)


def _layouts(rng: Rng) -> Iterator[Case]:
    for layout, dtype in product(LAYOUTS, FLOAT_DTYPES):
        case = _case(rng, layout, scrambled(rng, 3, 7, 2, 1), dtype=dtype)
        # Expanding weight makes its rows equal, which would hide a wrong bucket; so it has a case to itself.
        expanded = ["weight"] if dtype == "float32" else [name for name in case.arrays if name != "weight"]
        yield with_layouts(case, dict.fromkeys(expanded if layout == "expanded" else case.arrays, layout))


def _repeats(rng: Rng) -> Iterator[Case]:
    """Consecutive calls of one shape that differ in everything, then in one thing at a time."""
    first = complex_of(Molecule([1, 2]), Molecule([1], copies=2))
    second = complex_of(Molecule([2], copies=2), Molecule([1], start=3))
    yield _case(rng, "first-call", first, 1, 2)
    yield _case(rng, "second-call", second, 1, 2)
    yield _case(rng, "same-ids-other-weight", second, 1, 2)
    case = _case(rng, "same-ids-other-mask", second | {"mask": np.array([[True, False, True, True, True]])}, 1, 2)
    yield case
    yield named("same-call-again", case)
    yield named("same-tensors-other-radii", case.with_options(residue_radius=2, chain_radius=0))
    yield named("same-tensors", case.with_dtype("float32"))


def _large(rng: Rng) -> Iterator[Case]:
    """One axis at a time, past the sizes at which code tiles or a small integer overflows."""
    yield _case(rng, "large-batch", scrambled(rng, 260, 2, 1, 1), 1, 1, 1, "float32")
    yield _case(rng, "large-channels", scrambled(rng, 1, 4, 1, 1), 1, 1, 520)
    yield _case(rng, "large-ligand", complex_of(Molecule([1]), Molecule([35])), 32, 2, 1, "float32")
    yield _case(rng, "large-assembly", complex_of(Molecule([1], copies=66), Molecule([2, 1])), 1, 2, 1)
    yield _case(rng, "large-scrambled", scrambled(rng, 2, 67, 2, 1), 2, 1, 2)
    crop = complex_of(Molecule([1] * 100, copies=2, start=1), Molecule([1] * 50), Molecule([3], copies=3))
    crop["mask"][0, rng.choice(250, 12, replace=False)] = False
    # A path for large inputs can forget anything that the usual one does, so this has huge ids and strides too.
    case = _case(rng, "large-crop", layouts.shifted(crop, 2**40 - 300), 1, 1, 1)
    yield with_layouts(case, dict.fromkeys(case.arrays, "sliced"))
    # Most tokens are masked and no gradient is taken, so that a solution made of Python loops still finishes.
    sparse = scrambled(rng, 1, 515, 1, 0)
    sparse["mask"] = (np.isin(np.arange(515) % 128, (127, 0, 2)) | (rng.random(515) < 0.08))[None]
    yield with_cotangents(_case(rng, "large-sparse", sparse, 1, 0, 1, "float32"), rng, [])
    # Their distance is prime, so whatever the size of a tile, they lie at different places in theirs.
    pair = scrambled(rng, 1, 257, 0, 0) | {"mask": np.isin(np.arange(257), (1, 132))[None]}
    yield with_cotangents(_case(rng, "large-two-valid-tokens", pair, 0, 0, 1, "float32"), rng, [])
