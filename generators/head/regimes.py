"""Kinds of float input for the head, each aimed at a different way of losing accuracy or a term."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.definition.packing import PERIOD, Packed
from foldspec.definition.precision import FLOAT32, FLOAT64
from foldspec.definition.values import normal

_ONE_TILE = 64


def ordinary_floats(rng: Rng, batch: int, length: int, channels: int, vocabulary: int) -> dict[str, Packed]:
    signs = np.where(np.arange(channels) % 3 == 1, -1, 1)
    # Tiles of like values would hide how their means and maxima are merged, and whether the last one counts.
    drift = np.linspace(-1, 1, channels) * (channels > _ONE_TILE)
    likely_last = np.log(vocabulary) * (np.arange(vocabulary) == vocabulary - 1) * (vocabulary > _ONE_TILE)
    is_long = vocabulary > PERIOD
    return {
        "hidden": normal(rng, (batch, length, channels), 1.5),
        "embedding": normal(rng, (vocabulary, channels), channels**-0.25),
        "head_weight": normal(rng, (channels, channels), channels**-0.5),
        "head_bias": 0.5 * rng.standard_normal(channels) + drift,
        "norm_weight": signs * rng.uniform(0.5, 1.5, channels),
        "norm_bias": 0.5 * rng.standard_normal(channels),
        # A long one then takes half the space in a suite.
        "vocab_bias": (rng.standard_normal(vocabulary) + likely_last).astype(np.float32 if is_long else float),
    }


def _scaled(case: Case, factor: Any, *names: str) -> Case:
    return case.with_arrays(**{name: case[name] * factor for name in names})


def _shifted(case: Case, offset: Any, name: str) -> Case:
    return case.with_arrays(**{name: case[name] + offset})


def _by_dtype(case: Case, float32: float, float64: float) -> float:
    return float32 if case.precision == FLOAT32 else float64


def _gelu_sweep(case: Case, rng: Rng) -> Case:
    """The dense layer passes hidden through, which covers GELU's curved part and both tails evenly."""
    sweep = rng.permutation(np.linspace(-9, 9, case["hidden"].size)) + rng.uniform(-0.1, 0.1)
    return case.with_arrays(
        hidden=sweep.reshape(case["hidden"].shape), head_weight=np.eye(case.sizes["C"]), head_bias=0 * case["head_bias"]
    )


def _confident(case: Case, rng: Rng) -> Case:
    """One token takes all the probability, so a loss is either large or rounds to zero."""
    favourite = int(rng.integers(case.sizes["V"]))
    chosen = (case["labels"] != case.option("ignore_index")) & (np.arange(case.sizes["L"]) % 3 != 2)
    return case.with_arrays(
        vocab_bias=case["vocab_bias"] + 60 * (np.arange(case.sizes["V"]) == favourite),
        labels=np.where(chosen, favourite, case["labels"]),
    )


def _tied_logits(case: Case, rng: Rng) -> Case:
    """Tokens come in identical pairs, so the maximum is never unique."""
    ids = np.arange(case.sizes["V"])
    # The rows of a large table repeat already, and so stay packed.
    copied = ids % PERIOD if len(ids) >= 2 * PERIOD else np.minimum(ids // 2, len(ids) // 2 - 1)
    return case.with_arrays(embedding=case["embedding"][copied], vocab_bias=case["vocab_bias"][copied])


def _constant_rows(case: Case, rng: Rng) -> Case:
    """Most positions have a variance of exactly zero."""
    kept = (np.arange(case.sizes["L"]) % 4 == 0)[:, None]
    return case.with_arrays(hidden=case["hidden"] * kept, head_bias=np.full(case.sizes["C"], rng.choice([0, 0.5])))


def _exact_zeros(case: Case, rng: Rng) -> Case:
    """Each input has a zero slice, and channel 0 reaches GELU as exactly zero. A large matrix stays packed."""
    arrays = {name: case[name].copy() for name in case.float_names}
    for name in ("head_weight", "head_bias", "norm_bias", "vocab_bias"):
        arrays[name][..., 0] = 0
    arrays["norm_weight"][-1] = arrays["embedding"][-1] = arrays["hidden"][:, -1] = 0
    return case.with_arrays(**{name: x for name, x in arrays.items() if x.ndim == 1 or x.size <= 4 * PERIOD})


def _untrained(case: Case, rng: Rng) -> Case:
    """The parameters that a new module has: zero biases and a unit scale."""
    return _scaled(case, 0, "head_bias", "norm_bias", "vocab_bias").with_arrays(norm_weight=np.ones(case.sizes["C"]))


def _skewed_bias(case: Case, rng: Rng) -> Case:
    """Tiles of the vocabulary differ in scale: the bias bans a stretch, rises steeply, and falls again."""
    along, steep = np.linspace(0, 1, case.sizes["V"]), _by_dtype(case, 300, 2000)
    banned = (along < 0.15) * rng.choice([0, -1e4, _by_dtype(case, -1e4, -1e9)])
    summit = rng.uniform(0.4, 0.7) if case.sizes["V"] > 20 else rng.random()
    return _shifted(case, banned - 2 * steep * np.abs(along - summit), "vocab_bias")


def _flat_logits(case: Case, level: float) -> Case:
    return _shifted(_scaled(case, 0.02, "embedding", "vocab_bias"), level, "vocab_bias")


def _flat_tail(case: Case, rng: Rng) -> Case:
    """No token but the first is likely enough to matter by itself, and yet all of them together are.

    Beside a target's gradient, float32 would not show theirs.
    """
    lead = np.round(np.log(case.sizes["V"]) + 3.5) * (np.arange(case.sizes["V"]) == 0)
    return _scaled(case.with_dtype(FLOAT64.name), 0.02, "norm_weight", "norm_bias").with_arrays(vocab_bias=lead)


def _edge_of_exp(case: Case, rng: Rng) -> Case:
    """Each exp is in range, and their sum is not."""
    return _flat_logits(case, np.log(np.finfo(case.dtype).max) - np.log(case.sizes["V"]) + 0.2)


def _edge_of_underflow(case: Case, rng: Rng) -> Case:
    """Each exp loses its digits."""
    return _flat_logits(case, np.log(np.finfo(case.dtype).smallest_subnormal) + 3)


def _low_rows(case: Case, rng: Rng) -> Case:
    """Every other position has ordinary logits, and the rest lie far below, which one shift for all does not mend."""
    channels, drop = case.sizes["C"], _by_dtype(case, 150, 1500)
    hidden, embedding, first = np.abs(case["hidden"]), case["embedding"].copy(), np.arange(channels) == 0
    # A spike takes the first normalised channel to the largest value that it can have.
    hidden[..., 0] = 1e5 * (np.arange(case.sizes["L"]) % 2)
    embedding[:, 0] = drop
    return case.with_arrays(
        hidden=hidden,
        embedding=embedding,
        head_weight=np.eye(channels),
        norm_weight=np.where(first, 1, case["norm_weight"]),
        norm_bias=np.where(first, -((channels - 1) ** 0.5), case["norm_bias"]),
    )


def _variance_near_eps(case: Case, rng: Rng) -> Case:
    return _scaled(case, 4 * case.option("eps") ** 0.5, "hidden", "head_bias")


def _least_eps(case: Case, rng: Rng) -> Case:
    """As small as a variance can be in each dtype, below any floor that code may put under it."""
    return _variance_near_eps(case.with_options(eps=_by_dtype(case, 1e-19, 1e-90)), rng)


def _mixed_rows(case: Case, rng: Rng) -> Case:
    scales = 10.0 ** rng.integers(-4, 5, (case.sizes["B"], case.sizes["L"], 1))
    return _scaled(_scaled(case, scales, "hidden"), 0, "head_bias")


REGIMES: dict[str, Callable[[Case, Rng], Case]] = {
    "ordinary": lambda case, rng: case,
    "gelu-sweep": _gelu_sweep,
    "gelu-tail": lambda case, rng: _shifted(_scaled(case, 0.4, "hidden"), -3.5, "head_bias"),
    "variance-near-eps": _variance_near_eps,
    "least-eps": _least_eps,
    "tiny-hidden": lambda case, rng: _scaled(case, 1e-7, "hidden", "head_bias"),
    "huge-hidden": lambda case, rng: _scaled(case, _by_dtype(case, 1e6, 1e12), "hidden"),
    "offset-activations": lambda case, rng: _shifted(case, _by_dtype(case, 3000, 1e7), "head_bias"),
    "mixed-rows": _mixed_rows,
    "constant-rows": _constant_rows,
    "identical-rows": lambda case, rng: case.with_arrays(hidden=case["hidden"] * 0 + case["hidden"][0, 0]),
    "exact-zeros": _exact_zeros,
    "untrained": _untrained,
    "tiny-decoder": lambda case, rng: _scaled(case, 1e-9, "embedding", "vocab_bias"),
    "uniform-logits": lambda case, rng: _scaled(case, 0, "norm_weight", "norm_bias", "vocab_bias"),
    "tied-logits": _tied_logits,
    "confident": _confident,
    "flat-tail": _flat_tail,
    "skewed-bias": _skewed_bias,
    "spread-logits": lambda case, rng: _scaled(case, 12, "embedding"),
    "huge-logits": lambda case, rng: _scaled(case, _by_dtype(case, 300, 1e5), "embedding"),
    "huge-norm": lambda case, rng: _scaled(case, _by_dtype(case, 100, 1e4), "norm_weight", "norm_bias"),
    "edge-of-exp": _edge_of_exp,
    "edge-of-underflow": _edge_of_underflow,
    "low-rows": _low_rows,
    "high-logits": lambda case, rng: _shifted(case, _by_dtype(case, 200, 1e10), "vocab_bias"),
    "low-logits": lambda case, rng: _shifted(case, _by_dtype(case, -2e4, -1e10), "vocab_bias"),
}
