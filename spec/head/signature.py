"""Arguments, results and valid inputs of the vocabulary head. The dict layout is defined here alone."""

import math

from foldspec.spec.case import Case
from foldspec.spec.signature import Field, Option, Signature
from foldspec.spec.validity import InvalidCase

MODES = ("masked", "causal")
REDUCTIONS = ("mean", "sum")

SIGNATURE = Signature(
    "masked_lm_head_loss",
    inputs=(
        Field("hidden", "float", ("B", "L", "C"), "states from an encoder", "activations"),
        Field("embedding", "float", ("V", "C"), "E: the lookup table and the decoder", "parameters"),
        Field("head_weight", "float", ("C", "C"), "dense layer, stored [input, output]", "parameters"),
        Field("head_bias", "float", ("C",), "bias of the dense layer", "parameters"),
        Field("norm_weight", "float", ("C",), "LayerNorm scale", "parameters"),
        Field("norm_bias", "float", ("C",), "LayerNorm shift", "parameters"),
        Field("vocab_bias", "float", ("V",), "added to the logits", "parameters"),
        Field("token_mask", "bool", ("B", "L"), "True at real tokens", "masks"),
        Field("selected", "bool", ("B", "L"), "True at targets chosen for scoring", "masks"),
        Field("tokens", "int", ("B", "L"), "ids to look up", "structure"),
        Field("labels", "int", ("B", "L"), "target ids, or ignore_index", "structure"),
    ),
    options=(
        Option("mode", "masked", '"masked" or "causal": which logits predict a target'),
        Option("reduction", "mean", '"mean" or "sum" over eligible targets'),
        Option("ignore_index", -100, "the label that marks a position as not scored"),
        Option("eps", 1e-05, "added to the variance, under the root"),
    ),
    outputs=(
        Field("embeddings", "float", ("B", "L", "C"), "rows of E"),
        Field("logits", "float", ("B", "L", "V"), "vocabulary scores at every position"),
        Field("token_loss", "float", ("B", "L"), "each target's loss, at the target's position"),
        Field("loss", "float", (), "sum or mean of the eligible losses"),
    ),
    nouns=(
        (("B",), "rows"),
        (("L",), "positions in a row"),
        (("C",), "channels"),
        (("V",), "ids in the vocabulary"),
        (("B", "L"), "positions"),
        (("B", "L", "V"), "logits"),
    ),
)

VALID_INPUTS = (
    "B, L and C are at least 1, and V is at least 2.",
    "The float tensors are finite, on the CPU, and all float32 or all float64.",
    "Tokens lie in [0, V). A label lies in [0, V) or equals ignore_index, which does not.",
    "eps is positive.",
)


def check_values(case: Case) -> None:
    vocabulary, ignore_index = case.sizes["V"], case.option("ignore_index")
    tokens, labels = case["tokens"], case["labels"]
    if vocabulary < 2:
        raise InvalidCase("embedding: needs at least 2 rows (V >= 2)")
    for name, choices in (("mode", MODES), ("reduction", REDUCTIONS)):
        if case.option(name) not in choices:
            raise InvalidCase(f"{name}: must be {' or '.join(map(repr, choices))}, not {case.option(name)!r}")
    if not 0 < case.option("eps") < math.inf:
        raise InvalidCase("eps: must be positive and finite")
    if 0 <= ignore_index < vocabulary or abs(ignore_index) >= 2**63:
        raise InvalidCase(f"ignore_index: must be an int64 outside [0, V), and V is {vocabulary}")
    for stray in tokens[(tokens < 0) | (tokens >= vocabulary)]:
        raise InvalidCase(f"tokens: must lie in [0, {vocabulary}), but one is {stray}")
    for stray in labels[((labels < 0) | (labels >= vocabulary)) & (labels != ignore_index)]:
        raise InvalidCase(f"labels: must lie in [0, {vocabulary}) or be {ignore_index} (ignore_index), not {stray}")
