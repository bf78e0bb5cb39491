"""The head cases that every run covers."""

from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

import numpy as np

from foldspec.generators.calls import named, reshaped, with_cotangents, with_layouts
from foldspec.generators.generator import Rng
from foldspec.generators.head.build import IGNORED, MASKED, OUTPUTS, STATES, UNSELECTED, head_case, with_gradients
from foldspec.generators.head.regimes import REGIMES
from foldspec.spec.case import FLOAT_DTYPES, LAYOUTS, Array, Case
from foldspec.spec.head.signature import MODES, REDUCTIONS, SIGNATURE

# Each exclusion alone, before an otherwise eligible target; rows differ in their counts and in their ends.
_MIXED = np.array([[0, 0, UNSELECTED, 0, IGNORED, 0, 0], [MASKED, 0, 0, MASKED, 0, IGNORED | MASKED, UNSELECTED]])
_SHORT = np.array([[0, 0, 0], [UNSELECTED, 0, MASKED]])


def boundary(rng: Rng) -> Iterator[Case]:
    families = (_options, _no_targets, _patterns, _shapes, _regimes, _gradients, _inference, _layouts, _repeats, _large)
    for family in families:
        yield from family(rng)


def _case(rng: Rng, name: str, states: Array, *arguments: Any, **changes: Any) -> Case:
    """Every option is passed, so that only the cases meant for it depend on a default."""
    settings: dict[str, Any] = SIGNATURE.defaults | changes
    return named(name, with_gradients(head_case(rng, states, *arguments, **settings), rng))


def _scattered(rng: Rng, batch: int, length: int) -> Array:
    """Mostly eligible targets, the last two among them."""
    states = rng.choice([0, MASKED, UNSELECTED, IGNORED], (batch, length), p=[0.85, 0.05, 0.05, 0.05])
    states[-1, -3:] = 0
    return states


def _options(rng: Rng) -> Iterator[Case]:
    for mode, reduction, dtype in product(MODES, REDUCTIONS, FLOAT_DTYPES):
        yield _case(rng, f"{mode}-{reduction}", _MIXED, dtype=dtype, mode=mode, reduction=reduction)
    for dtype in FLOAT_DTYPES:
        yield named("defaults", with_gradients(head_case(rng, _MIXED, dtype=dtype, regime="variance-near-eps"), rng))
    yield named("only-mode-given", with_gradients(head_case(rng, _MIXED, mode="causal"), rng))
    settings = cycle(product(MODES, FLOAT_DTYPES))
    for ignore_index, (mode, dtype) in zip((-1, 6, 6, -1, 7, -6, 2**40, -(2**40)), settings, strict=False):
        name = f"ignore-index-{ignore_index}-{mode}".replace("--", "-minus-")
        yield _case(rng, name, _MIXED, dtype=dtype, mode=mode, ignore_index=ignore_index)
    for eps, (mode, dtype) in zip((1e-16, 1e-24, 0.1, 30.0), settings, strict=False):
        yield _case(rng, f"eps-{eps:g}", _SHORT, dtype=dtype, regime="variance-near-eps", mode=mode, eps=eps)


def _no_targets(rng: Rng) -> Iterator[Case]:
    patterns = {
        "all-masked": np.full((2, 3), MASKED),
        "none-selected": np.full((2, 3), UNSELECTED),
        "all-ignored": np.full((2, 3), IGNORED),
        "excluded-in-turn": np.array([[MASKED, UNSELECTED, IGNORED]]),
    }
    for turn, ((name, states), mode) in enumerate(product(patterns.items(), MODES)):
        dtype, reduction = FLOAT_DTYPES[turn // 2 % 2], REDUCTIONS[turn % 3 == 2]
        yield _case(rng, f"{name}-{mode}-{reduction}", states, dtype=dtype, mode=mode, reduction=reduction)
    for reduction, dtype in product(REDUCTIONS, FLOAT_DTYPES):
        states = np.zeros((1 + (reduction == "sum"), 1), int)
        yield _case(rng, f"causal-length-1-{reduction}", states, dtype=dtype, mode="causal", reduction=reduction)
    yield _case(rng, "no-valid-predictor", np.array([[0, MASKED, 0, MASKED]]), mode="causal")
    yield _case(rng, "no-targets-huge-logits", patterns["excluded-in-turn"], dtype="float32", regime="huge-logits")
    for mode, states in zip(MODES, (patterns["all-masked"], np.zeros((2, 1), int)), strict=True):
        yield with_cotangents(_case(rng, f"no-targets-other-gradients-{mode}", states, mode=mode), rng, OUTPUTS[:-1])


def _patterns(rng: Rng) -> Iterator[Case]:
    neighbours = np.array([[[before, state] for state in STATES] for before in STATES]).reshape(8, 16)
    padded = np.array([[0, 0, 0, 0, 0], [0, 0, 0, MASKED, MASKED], [MASKED, MASKED, 0, 0, 0], [MASKED] * 5])
    for mode, dtype in zip(MODES, FLOAT_DTYPES, strict=True):
        yield _case(rng, f"every-pair-of-states-{mode}", neighbours, 3, 4, dtype, mode=mode)
        yield _case(rng, f"padded-rows-{mode}", padded, 3, 6, dtype, mode=mode)
        yield _case(rng, f"one-target-{mode}", np.array([[IGNORED] * 3, [UNSELECTED, IGNORED, 0]]), mode=mode)
        case = _case(rng, f"labels-are-tokens-{mode}", np.zeros((2, 5), int), dtype=dtype, mode=mode)
        yield case.with_arrays(labels=case["tokens"])
        # Exact logits and a divisor of 1 show the slightest change to the reduction.
        yield _case(
            rng, f"one-exact-target-{mode}", np.array([[UNSELECTED, 0]]), 1, 8, regime="uniform-logits", mode=mode
        )
    # After the first, each row differs from it in one input alone, which invites reusing its results.
    states = np.array([[0, state, 0] for state in (0, MASKED, UNSELECTED, IGNORED, 0, 0, 0)])
    case = _case(rng, "rows-differ-in-one-input", states, mode="causal")
    shared = {name: case[name][[0] * 7] for name in ("hidden", "tokens", "labels")}
    shared["labels"][3, 1], shared["labels"][4] = case["labels"][3, 1], (shared["labels"][0] + 1) % 6
    shared["hidden"][5], shared["tokens"][6] = case["hidden"][5], (shared["tokens"][0] + 1) % 6
    yield case.with_arrays(**shared)
    case = _case(rng, "one-token-repeated", _SHORT)
    yield case.with_arrays(tokens=case["tokens"] * 0 + 2, labels=case["labels"] * 0)


def _shapes(rng: Rng) -> Iterator[Case]:
    shapes = [(1, 1, 1, 2), (1, 1, 3, 4), (3, 1, 4, 5), (1, 2, 3, 4), (1, 4, 3, 2), (2, 3, 1, 4), (3, 2, 2, 5)]
    shapes += [(3, 3, 3, 3), (4, 4, 4, 4), (2, 5, 8, 33), (5, 3, 7, 4)]
    for turn, (batch, length, channels, vocabulary) in enumerate(shapes):
        mode, dtype = MODES[turn % 2 and length > 1], FLOAT_DTYPES[turn % 3 > 0]
        name = f"shape-{batch}x{length}x{channels}x{vocabulary}"
        yield _case(rng, name, _scattered(rng, batch, length), channels, vocabulary, dtype, mode=mode)


def _regimes(rng: Rng) -> Iterator[Case]:
    for turn, regime in enumerate(list(REGIMES)[1:]):
        # The formula of the loss is often written once for each mode, so its hardest regime is tried in both.
        alternating = zip(MODES[:: 1 if turn % 2 else -1], FLOAT_DTYPES, strict=True)
        for mode, dtype in product(MODES, FLOAT_DTYPES) if regime == "huge-logits" else alternating:
            states = _MIXED if regime in ("gelu-sweep", "huge-logits") else _SHORT
            yield _case(rng, f"{regime}-{mode}", states, 4, 5, dtype, regime, mode=mode)


def _gradients(rng: Rng) -> Iterator[Case]:
    for turn, output in enumerate(OUTPUTS):
        case = _case(rng, f"gradient-of-{output}", _MIXED, 3, 5, FLOAT_DTYPES[turn % 2], mode=MODES[turn // 3])
        yield with_cotangents(case, rng, [output])
    for name, scale in (("tiny", 1e-12), ("huge", 1e8)):
        yield with_cotangents(_case(rng, f"{name}-cotangents", _SHORT), rng, OUTPUTS, scale)


def _layouts(rng: Rng) -> Iterator[Case]:
    names = [field.name for field in SIGNATURE.inputs]
    for turn, (layout, mode) in enumerate(product(LAYOUTS, MODES)):
        case = _case(rng, f"{layout}-{mode}", _MIXED, 3, 5, FLOAT_DTYPES[turn % 2], mode=mode)
        # Expanding every parameter at once would leave nothing to compute.
        chosen = names if layout != "expanded" else ["hidden", *names[7:]] if turn % 2 else names[3:7]
        yield with_layouts(case, dict.fromkeys(chosen, layout))


def _repeats(rng: Rng) -> Iterator[Case]:
    """Consecutive calls of one shape that differ in everything, in nothing, and in their options alone."""
    yield _case(rng, "first-call", _SHORT[:1], 2, 3)
    second = _case(rng, "second-call", np.array([[MASKED, 0, 0]]), 2, 3)
    yield second
    yield named("same-call-again", second)
    yield named("same-tensors-other-options", second.with_options(mode="causal", reduction="sum", eps=0.5))


def _inference(rng: Rng) -> Iterator[Case]:
    """Calls without gradients, which is where results are cached.

    Each of the last ones changes one thing that the targets depend on and one kind of thing that the logits do, so
    that a cache of either goes stale if its key leaves that out.
    """
    yield with_cotangents(_case(rng, "no-gradients-no-targets", np.full((2, 2), UNSELECTED)), rng, [])
    for mode, dtype in zip(MODES, FLOAT_DTYPES, strict=True):
        for regime in ("huge-logits", "ordinary"):
            case = _case(rng, f"no-gradients-{regime}-{mode}", _MIXED, dtype=dtype, regime=regime, mode=mode)
            case = with_cotangents(case, rng, [])
            yield case
    case = reshaped(case, "B", "L")
    yield named("same-contents-other-shape", case)
    other = head_case(rng, np.zeros(case["labels"].shape, int))
    steps: list[tuple[str, list[str], dict[str, Any]]] = [
        ("mode-and-hidden", ["hidden"], {"mode": "masked"}),
        ("token-mask-and-embedding", ["token_mask", "embedding"], {}),
        ("selected-and-weights", ["selected", "head_weight", "norm_weight"], {}),
        ("labels-and-biases", ["labels", "head_bias", "norm_bias", "vocab_bias"], {}),
        ("tokens-and-options", ["tokens"], {"eps": 0.5, "reduction": "sum"}),
    ]
    for step, changed, options in steps:
        case = case.with_arrays(**{name: other[name] for name in changed}).with_options(**options)
        yield named(f"other-{step}", case)


def _reaching_both_ends(case: Case) -> Case:
    """The first id is likely and the last one likeliest, so no tile can be dropped and a running maximum must rise."""
    embedding, bias = case["embedding"].copy(), case["vocab_bias"].copy()
    embedding[[0, -1]] *= 0.05
    bias[[0, -1]] = bias.max() + np.array([7, 8])
    # 100 and 255 are ordinary ids here.
    ids = np.array([[100, 0, 255, len(bias) - 1]])
    case = case.with_arrays(token_mask=ids >= 0, selected=ids >= 0, labels=ids, tokens=ids[:, ::-1])
    return case.with_arrays(embedding=embedding, vocab_bias=bias)


def _large(rng: Rng) -> Iterator[Case]:
    """One axis at a time, past the sizes at which code tiles or a small integer overflows.

    A path for large inputs can forget anything that the usual one does. So the float32 cases have high logits,
    the float64 ones have strides, and none has the default eps or ignore_index.
    """
    shapes = [
        (2, 515, 2, 2, "float32", "causal", "sum"),
        (2, 261, 2, 3, "float64", "masked", "mean"),
        (260, 3, 2, 2, "float64", "causal", "mean"),
        (1, 4, 3, 1030, "float32", "causal", "mean"),
        (1, 4, 3, 300, "float64", "masked", "sum"),
        (1, 2, 260, 3, "float32", "masked", "sum"),
        (1, 3, 70, 3, "float64", "causal", "mean"),
        (3, 19, 17, 33, "float32", "masked", "mean"),
    ]
    for batch, length, channels, vocabulary, dtype, mode, reduction in shapes:
        name, states = f"large-{batch}x{length}x{channels}x{vocabulary}", _scattered(rng, batch, length)
        # Tiles begin at multiples of 8, so both sides of each such seam are scored; and one row has over 256 targets.
        states[:, 7::8] = states[:, 8::8] = states[1:2, 2:260] = 0
        regime, ignore_index = ("high-logits", vocabulary) if dtype == "float32" else ("ordinary", -1)
        options = {"mode": mode, "reduction": reduction, "ignore_index": ignore_index, "eps": 0.05}
        case = _case(rng, name, states, channels, vocabulary, dtype, regime, **options)
        if vocabulary > 100:
            case = _reaching_both_ends(case)
        yield case if dtype == "float32" else with_layouts(case, dict.fromkeys(case.arrays, "sliced"))
    # Shortcuts for special inputs are often taken only past some size.
    yield _case(rng, "large-nothing-excluded", np.zeros((2, 67), int), 2, 3, "float32", mode="causal")
    yield _case(rng, "large-no-targets", np.full((2, 67), IGNORED), 2, 3)
    yield _case(rng, "large-vocabulary-huge-logits", _SHORT, 3, 140, "float32", "huge-logits")
