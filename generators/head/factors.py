"""The ways in which calls of the head differ, and a case from one choice of each."""

from collections.abc import Callable

import numpy as np
from hypothesis import strategies as st

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Draft, Factor, Rng, constants
from foldspec.definition.values import mask_factor, patterns
from foldspec.generators.head.build import IGNORED, MASKED, STATES, UNSELECTED, head_case
from foldspec.generators.head.regimes import REGIMES
from foldspec.spec.head.declaration import MODES, REDUCTIONS

_LEAST_TILE = 32

OPTIONS = (
    Factor("mode", constants({mode: mode for mode in MODES[::-1]}), usually_baseline=True),
    Factor("reduction", constants({reduction: reduction for reduction in REDUCTIONS[::-1]})),
    Factor(
        "ignore_index",
        {
            "-100": st.just(-100),
            "negative": st.sampled_from([-1, -1, lambda sizes: -sizes["V"]]),
            "past V": st.sampled_from([0, 0, 1, 255]).map(lambda gap: lambda sizes: max(sizes["V"] + gap % 2, gap)),
            # These wrap to a valid id in a narrower integer, or equal their neighbours as floats. Past the last,
            # torch's own pad loses an integer.
            "far": st.sampled_from([2**32, 2**32 + 1, -(2**32), 2**40, 1 - 2**40, 2**53, 1 - 2**53]),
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
    Factor("values", constants({x: x for x in REGIMES if x not in _COINCIDENCES}), REGIMES.keys() - _BROAD_REGIMES),
    Factor("coincidences", constants({"none": "ordinary"} | {x: x for x in _COINCIDENCES}), usually_baseline=True),
    mask_factor("targets", "BL", few=1),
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
        axes="BL",
    ),
    # In a real batch, token_mask has a pattern of its own, and the targets are chosen among its tokens.
    Factor(
        "token_mask",
        {"as the targets need": st.none(), **{name: patterns(few=1)[name] for name in ("padded", "scattered")}},
        usually_baseline=True,
        regular=["as the targets need", "padded"],
        axes="BL",
    ),
    Factor(
        "ids",
        constants(_IDS),
        low_priority=["counting", "one id for padding"],
        usually_baseline=True,
        regular=["varied", "counting", "repeated"],
        axes="BL",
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
        tiled[:, edges], tiled[:, edges - 1] = 0, np.where(masked, MASKED, rng.choice([0, UNSELECTED], masked.shape))
