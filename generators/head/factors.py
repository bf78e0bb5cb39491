"""The ways in which calls of the head differ, and a case from one choice of each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Axis, Draft, Factor, Peak, Rng, constants
from foldspec.definition.values import FINE_PATTERNS, patterns
from foldspec.generators.head.build import IGNORED, MASKED, STATES, UNSELECTED, head_case
from foldspec.generators.head.regimes import REGIMES
from foldspec.spec.head.declaration import MODES, REDUCTIONS

AXES = {
    "B": Axis(thin=(2, 3), middling=3, large=1024),
    "L": Axis(thin=(4, 7), middling=43, large=4096, narrows=True),
    "C": Axis(thin=(3, 5), middling=35, large=1024, narrows=True),
    "V": Axis(thin=(4, 8), middling=131, large=32768, least=2, long=16411),
}

_LEAST_TILE = 32
_TELLING = {"targets": "scattered", "ids": "varied", "values": "ordinary", "coincidences": "none"}
_TELLING |= {"token_mask": "as the targets need"}
_FEW_TARGETS = _TELLING | {"targets": "few a row", "mode": "causal"}
PEAKS = {
    "esm2": Peak(
        {"B": 1, "L": 1024, "C": 320, "V": 33}, _TELLING | {"dtype": "float32", "company": "before another call"}
    ),
    "widest-esm2": Peak({"B": 1, "L": 3, "C": 5120, "V": 33}, _TELLING | {"dtype": "float32"}),
    "text": Peak({"B": 2, "L": 11, "C": 3, "V": 50257}, _TELLING | {"dtype": "float64"}),
    "multilingual": Peak({"B": 2, "L": 3, "C": 3, "V": 131101}, _TELLING | {"dtype": "float64"}),
    "square": Peak({"B": 259, "L": 259, "C": 3, "V": 3}, _TELLING | {"dtype": "float64"}),
    "many-rows": Peak(
        {"B": 4357, "L": 2, "C": 3, "V": 3},
        _TELLING | {"dtype": "float64", "targets": "long runs", "reduction": "mean"},
    ),
    "inference": Peak({"B": 2, "L": 523, "C": 3, "V": 1031}, _TELLING | {"dtype": "float32", "gradients": "none"}),
    **{
        f"few-{name}": Peak({"B": 7, "L": 523, "C": 3, "V": 5}, _FEW_TARGETS | {"excluded by": name})
        for name in ("selected", "labels")
    },
    "uneven-rows": Peak(
        {"B": 7, "L": 1031, "C": 3, "V": 5},
        _TELLING | {"targets": "one dense row", "excluded by": "selected"},
        is_costly=True,
    ),
    # Every tile of a power of two is full.
    "round-batch": Peak({"B": 32, "L": 2048, "C": 3, "V": 3}, _TELLING | {"dtype": "float64"}, is_costly=True),
    "few-among-holes": Peak(
        {"B": 37, "L": 131, "C": 3, "V": 5}, _FEW_TARGETS | {"excluded by": "selected", "token_mask": "scattered"}
    ),
    # Each id occurs more often than 16 bits count.
    "long": Peak({"B": 9, "L": 8209, "C": 3, "V": 2}, _TELLING | {"dtype": "float64", "mode": "causal"}),
    # A shift by an [L, L] matrix does not fit this.
    "longest": Peak(
        {"B": 1, "L": 70005, "C": 3, "V": 2}, _TELLING | {"dtype": "float64", "mode": "causal"}, is_extra=True
    ),
    "text-batch": Peak(
        {"B": 3, "L": 47, "C": 3, "V": 30523},
        _TELLING | {"dtype": "float32", "gradients": "of all, twice"},
        is_costly=True,
    ),
    # The values whose effect grows with an axis, where that axis is longest.
    "flat-text": Peak(
        {"B": 2, "L": 3, "C": 3, "V": 66001}, _TELLING | {"dtype": "float64", "values": "flat-tail"}, is_costly=True
    ),
    "offset-esm2": Peak(
        {"B": 1, "L": 3, "C": 2563, "V": 33},
        _TELLING | {"dtype": "float64", "values": "offset-activations"},
        is_costly=True,
    ),
    # Neither the rows nor the channels fill their last tile.
    "odd-esm2": Peak({"B": 3, "L": 173, "C": 531, "V": 33}, _TELLING | {"dtype": "float32"}, is_costly=True),
    # More logits than float32 can count.
    "text-evaluation": Peak(
        {"B": 2, "L": 307, "C": 3, "V": 30011},
        _TELLING | {"dtype": "float32", "gradients": "none", "targets": "whole", "mode": "masked"},
        is_costly=True,
    ),
    "full-batch": Peak(
        {"B": 137, "L": 1003, "C": 31, "V": 3},
        _TELLING | {"dtype": "float32", "targets": "whole", "mode": "causal", "eps": "large"},
        is_costly=True,
    ),
}
# A product written as a broadcast, of B x L x C x C elements, does not fit these.
_WIDER = {"esm2": {"B": 2}, "odd-esm2": {"L": 701}, "full-batch": {"B": 67, "C": 63}}
PEAKS |= {
    f"wider-{name}": replace(PEAKS[name], sizes={**PEAKS[name].sizes, **sizes}, is_costly=True, is_extra=True)
    for name, sizes in _WIDER.items()
}

OPTIONS = (
    Factor("mode", constants({mode: mode for mode in MODES[::-1]}), usually_plain=True),
    Factor("reduction", constants({reduction: reduction for reduction in REDUCTIONS[::-1]})),
    Factor(
        "ignore_index",
        {
            "-100": st.just(-100),
            "negative": st.sampled_from([-1, -1, lambda sizes: -sizes["V"]]),
            "past V": st.sampled_from([0, 0, 1, 255]).map(lambda gap: lambda sizes: max(sizes["V"] + gap % 2, gap)),
            # These wrap to a valid id in a narrower integer, or equal their neighbours as floats.
            "far": st.sampled_from([2**32, 2**32 + 1, -(2**32), 2**40, 1 - 2**40, 2**63 - 1, 1 - 2**63]),
        },
    ),
    Factor(
        "eps",
        {
            "1e-05": st.just(1e-5),
            "large": st.sampled_from([1e-3, 0.1, 1, 30.0]),
            "tiny": st.sampled_from([1e-12, 1e-16, 1e-24]),
        },
    ),
)

_BROAD_REGIMES = (
    "ordinary",
    "high-logits",
    "skewed-bias",
    "huge-logits",
    "offset-activations",
    "variance-near-eps",
    "edge-of-exp",
)
# These keep the magnitudes, and so can be laid over any other regime.
_COINCIDENCES = ("tied-logits", "exact-zeros")
_PAD = 1
# From the tokens, the labels and token_mask.
_IDS: dict[str, Callable[[Array, Array, Array], tuple[Array, Array]]] = {
    "varied": lambda tokens, labels, _: (tokens, labels),
    "labels are tokens": lambda tokens, labels, _: (tokens, tokens),
    "repeated": lambda tokens, labels, _: (tokens[:1, :1] + 0 * tokens, labels[:1, -1:] + 0 * labels),
    "counting": lambda tokens, labels, _: (np.arange(tokens.size).reshape(tokens.shape) % (tokens.max() + 1),) * 2,
    "sorted": lambda tokens, labels, _: (np.sort(tokens, None).reshape(tokens.shape), np.sort(labels)),
    "one id for padding": lambda tokens, labels, valid: (np.where(valid, tokens * (tokens != _PAD), _PAD), labels),
}
FACTORS = (
    Factor(
        "values", constants({x: x for x in REGIMES if x not in _COINCIDENCES}), fine=REGIMES.keys() - _BROAD_REGIMES
    ),
    Factor("coincidences", constants({"none": "ordinary"} | {x: x for x in _COINCIDENCES}), usually_plain=True),
    Factor(
        "targets",
        patterns(few=1)
        | {"alternate": st.just(lambda rng, rows, length: np.tile(np.arange(length) % 2 > 0, (rows, 1)))},
        fine=[*FINE_PATTERNS, "alternate"],
        narrowing=["nothing"],
        regular=["whole", "padded"],
    ),
    Factor(
        "excluded by",
        constants(
            {
                "each alone": (MASKED, UNSELECTED, IGNORED),
                "token_mask": (MASKED,),
                "selected": (UNSELECTED,),
                "labels": (IGNORED,),
                "several": STATES[1:],
            }
        ),
    ),
    # In a real batch, token_mask has a pattern of its own, and the targets are chosen among its tokens.
    Factor(
        "token_mask",
        {"as the targets need": st.none(), **{name: patterns(few=1)[name] for name in ("padded", "scattered")}},
        usually_plain=True,
        regular=["as the targets need", "padded"],
    ),
    Factor(
        "ids",
        constants(_IDS),
        fine=["counting", "one id for padding"],
        usually_plain=True,
        regular=["varied", "counting", "repeated"],
    ),
)


def build(rng: Rng, draft: Draft) -> Case:
    batch, length, channels, vocabulary = (draft.sizes[axis] for axis in "BLCV")
    wanted = draft.drawn["targets"](rng, batch, length)
    states = np.where(wanted, 0, rng.choice(draft.drawn["excluded by"], wanted.shape))
    if draft.options.get("mode") == "causal":
        _give_predictors(states, wanted, rng)
        if (wanted[:, 1:] != wanted[:, :-1]).sum() > wanted.size / 8:
            _stress_tile_edges(states, rng)
    if valid := draft.drawn["token_mask"]:
        states = np.where(states & MASKED, states ^ MASKED | UNSELECTED, states) | MASKED * ~valid(rng, batch, length)
    case = head_case(rng, states, channels, vocabulary, draft.dtype, draft.drawn["values"], **draft.options)
    case = REGIMES[draft.drawn["coincidences"]](case, rng)
    ignored = states & IGNORED > 0
    tokens, labels = draft.drawn["ids"](
        case["tokens"], np.where(ignored, case["tokens"], case["labels"]), case["token_mask"]
    )
    return case.with_arrays(tokens=tokens, labels=np.where(ignored, case["labels"], labels))


def _give_predictors(states: Array, wanted: Array, rng: Rng) -> None:
    """Where masked predictors would cost a sparse pattern most of its targets, most of them become valid."""
    flat = states.reshape(-1)
    blocking = wanted.reshape(-1)[1:] & (flat[:-1] & MASKED > 0)
    if 4 * blocking.sum() > wanted.sum() > 0 and 2 * wanted.sum() < wanted.size and rng.random() < 0.8:
        flat[:-1][blocking] = UNSELECTED


def _stress_tile_edges(states: Array, rng: Rng) -> None:
    """Where a tile may begin there is a target. Its predictor is masked by chance or, at a power of two, by turns."""
    for tiled in (states.reshape(1, -1), states):
        edges = np.arange(_LEAST_TILE, tiled.shape[1], _LEAST_TILE)
        by_turns = np.arange(len(tiled))[:, None] % 2 == 0
        masked = np.where(edges & (edges - 1), rng.random((len(tiled), len(edges))) < 0.5, by_turns)
        tiled[:, edges], tiled[:, edges - 1] = 0, MASKED * masked
