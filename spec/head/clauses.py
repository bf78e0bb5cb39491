"""The head's requirements, and which elements of the results each one governs."""

from collections.abc import Iterator

import numpy as np

from foldspec.definition.case import CONNECTED, GRADIENT, Array, Case, Expected
from foldspec.definition.general import GRADIENT_READING
from foldspec.definition.spec import Region
from foldspec.spec.head.declaration import HEAD

# Beyond this, exp() of a logit is near the end of float32's range.
_LARGE_LOGIT = 40

HEAD.clause("lookup", "embeddings is E[tokens] at every position, masked or not.")
HEAD.clause(
    "logits",
    "At every position, masked or not, logits come from hidden alone: dense layer, GELU, LayerNorm, decoder.",
    example="stages",
)
HEAD.clause(
    "dense",
    "u = hidden @ head_weight + head_bias. Embeddings are not added, and there is no residual.",
    within="logits",
    example="stages",
)
HEAD.clause(
    "exact-gelu", "a = u * (1 + erf(u / sqrt(2))) / 2, with no approximation.", within="logits", example="stages"
)
HEAD.clause(
    "layer-norm",
    "z = (a - mean) / sqrt(variance + eps) * norm_weight + norm_bias, with the population variance over C.",
    within="logits",
    example="stages",
)
HEAD.clause(
    "tied-decoder", "logits = z @ E.T + vocab_bias, with the E of the lookup.", within="logits", example="stages"
)
HEAD.clause(
    "eligibility",
    "A target counts only if token_mask and selected are True at its position; if not, its loss is exactly 0.",
    after=("logits",),
    reading="Zeros are compared exactly. -0.0 is zero, since multiplying by a mask gives it.",
    example="masked-targets",
)
HEAD.clause(
    "ignore-index",
    "A target whose label equals ignore_index has a loss of exactly 0, even if it is selected.",
    after=("eligibility",),
    example="masked-targets",
)
HEAD.clause(
    "token-loss",
    "An eligible target with label y has the loss log(sum(exp(logits))) - logits[y].",
    after=("logits",),
    example="masked-targets",
)
HEAD.clause(
    "causal-alignment",
    "In causal mode, logits[t-1] predict target t, its loss stands at t, and target 0 is never scored.",
    after=("token-loss",),
)
HEAD.clause(
    "causal-target",
    "In causal mode, token_mask, selected and labels decide at the target's position, as in masked mode.",
    after=("causal-alignment", "ignore-index"),
    example="causal-targets",
)
HEAD.clause(
    "causal-eligibility",
    "A causal target counts only if the token before it is valid.",
    after=("causal-target",),
    example="causal-targets",
)
HEAD.clause(
    "stability",
    "Losses stay finite and accurate when logits are large or far apart.",
    after=("causal-eligibility",),
    reading="The statement asks for a maximum shift. Any stable form passes, logsumexp(x) - x[y] among them.",
    example="large-logits",
)
HEAD.clause(
    "reduction",
    "loss is the sum of token_loss or, for the mean, that sum over the exact number of eligible targets.",
    after=("stability",),
    example="masked-targets",
)
HEAD.clause(
    "empty-loss",
    "With no eligible target, loss is a zero that is still connected to the graph.",
    after=("stability",),
    reading="Connected means that backward from the loss reaches a supplied input, and gives finite zeros.",
    example="no-targets",
)
HEAD.clause(
    "gradients",
    "Each float output has the right gradient with respect to each float input.",
    after=("lookup", "reduction"),
    reading=GRADIENT_READING,
    example="tied-gradient",
)
HEAD.clause(
    "tied-gradient",
    "The gradient of E is the lookup's plus the decoder's, and repeated tokens accumulate.",
    after=("gradients",),
    reading="The statement forbids cloning E. That is judged by what can be seen of it, which is this gradient.",
    example="tied-gradient",
)


def exclusions(case: Case) -> list[tuple[str, Array, str]]:
    """(clause, positions, reason) for each way in which a target can be ineligible."""
    causal = case.option("mode") == "causal"
    mask, ignored = case["token_mask"], case["labels"] == case.option("ignore_index")
    first = np.broadcast_to(np.arange(mask.shape[1]) == 0, mask.shape)
    alignment = [("causal-alignment", first, "nothing predicts position 0")]
    target = [
        ("causal-target" if causal else "eligibility", ~mask, "its token is masked"),
        ("causal-target" if causal else "eligibility", ~case["selected"], "it is not selected"),
        ("causal-target" if causal else "ignore-index", ignored, "its label is ignore_index"),
    ]
    predictor = [("causal-eligibility", ~np.roll(mask, 1, axis=1), "its predictor is masked")]
    return alignment + target + predictor if causal else target


def eligible(case: Case) -> Array:
    return np.asarray(~np.any([positions for _, positions, _ in exclusions(case)], axis=0))


def needs_graph(case: Case) -> bool:
    return list(case.cotangents) == ["loss"] and bool(case.differentiated) and not eligible(case).any()


def regions(case: Case, expected: Expected) -> Iterator[Region]:
    causal = case.option("mode") == "causal"
    yield Region("lookup", "embeddings")
    # With one channel or no scale, LayerNorm hides every stage before it.
    visible = case.sizes["C"] > 1 and case["norm_weight"].any()
    yield Region(
        "logits", "logits", stages=("tied-decoder", *(("dense", "exact-gelu", "layer-norm") if visible else ()))
    )

    scored = np.ones_like(case["token_mask"])
    for clause, positions, reason in exclusions(case):
        yield Region(clause, "token_loss", scored & positions, reason)
        scored = scored & ~positions
    large = expected.scale("logits") > _LARGE_LOGIT
    if large:
        yield Region("stability", "token_loss", scored, "it is eligible, and logits are large")
    elif causal:
        reason = "it is eligible, and predicted by the logits before it"
        yield Region("causal-alignment", "token_loss", scored, reason, if_zero="causal-target")
    else:
        yield Region("token-loss", "token_loss", scored, "it is eligible", if_zero="eligibility")

    count = int(scored.sum())
    yield Region("reduction" if count else "empty-loss", "loss", reason=f"eligible targets: {count}")
    empty = CONNECTED in expected.values
    yield Region("empty-loss", CONNECTED)
    for name in case.differentiated:
        yield Region(
            "empty-loss" if empty else "tied-gradient" if name == "embedding" else "gradients", GRADIENT + name
        )


def traits(case: Case) -> Iterator[str]:
    yield f"when mode is {case.option('mode')!r}"
    yield f"when reduction is {case.option('reduction')!r}"
    yield "when some target is eligible" if eligible(case).any() else "when no target is eligible"
    ignore_index = case.option("ignore_index")
    facts = {
        "when a label is ignore_index": (case["labels"] == ignore_index).any(),
        "when ignore_index is not -100": ignore_index != -100,
        "when ignore_index is positive": ignore_index > 0,
        "when eps is not 1e-05": case.option("eps") != 1e-5,
        "when a token is masked": not case["token_mask"].all(),
        "when a position is not selected": not case["selected"].all(),
        "when a token is repeated": np.unique(case["tokens"]).size < case["tokens"].size,
    }
    yield from (phrase for phrase, holds in facts.items() if holds)


HEAD.hook("regions", regions)
HEAD.hook("traits", traits)
HEAD.hook("needs_graph", needs_graph)
