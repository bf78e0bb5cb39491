"""Arguments, results and valid inputs of the vocabulary head. The dict layout is defined here alone."""

import math
from typing import Any

from foldspec.definition.case import Case
from foldspec.definition.declaration import exercise
from foldspec.definition.fields import Float, Index, Mask
from foldspec.definition.generator import Axis
from foldspec.definition.validity import InvalidCase

MODES = ("masked", "causal")
REDUCTIONS = ("mean", "sum")


@exercise(
    inputs={
        "activations": {"hidden": Float("B L C", "states from an encoder")},
        "parameters": {
            "embedding": Float("V C", "E: the lookup table and the decoder"),
            "head_weight": Float("C C", "dense layer, stored [input, output]"),
            "head_bias": Float("C", "bias of the dense layer"),
            "norm_weight": Float("C", "LayerNorm scale"),
            "norm_bias": Float("C", "LayerNorm shift"),
            "vocab_bias": Float("V", "added to the logits"),
        },
        "masks": {
            "token_mask": Mask("B L", "True at real tokens"),
            "selected": Mask("B L", "True at targets chosen for scoring"),
        },
        "structure": {
            "tokens": Index("B L", "ids to look up", below="V"),
            "labels": Index("B L", "target ids, or ignore_index"),
        },
    },
    options={"mode": MODES, "reduction": REDUCTIONS},
    outputs={
        "embeddings": Float("B L C", "rows of E"),
        "logits": Float("B L V", "vocabulary scores at every position"),
        "token_loss": Float("B L", "each target's loss, at the target's position"),
        "loss": Float("", "sum or mean of the eligible losses"),
    },
    axes={"L": Axis(middling=43), "C": Axis(thin=(3, 5), middling=35, large=1024), "V": Axis(least=2)},
    # The smallest ESM-2 at its full length, and a batch of long contexts.
    sizes=[{"B": 1, "L": 1024, "C": 320, "V": 33}, {"B": 9, "L": 8209, "C": 3, "V": 2}],
    meanings={
        "mode": '"masked" or "causal": which logits predict a target',
        "reduction": '"mean" or "sum" over eligible targets',
        "ignore_index": "the label that marks a position as not scored",
        "eps": "added to the variance, under the root",
        "B": "rows",
        "L": "positions in a row",
        "C": "channels",
        "V": "ids in the vocabulary",
        "B L": "positions",
        "B L V": "logits",
    },
)
def masked_lm_head_loss(
    activations: Any,
    parameters: Any,
    masks: Any,
    structure: Any,
    mode: str = "masked",
    reduction: str = "mean",
    ignore_index: int = -100,
    eps: float = 1e-05,
) -> Any:
    """A vocabulary head whose decoder is its embedding table, with masked or causal token losses."""


# oracles/ adds the reference, so that grading and a plain `explain` hold no solution and need no torch.
HEAD = masked_lm_head_loss
SIGNATURE = HEAD.signature

HEAD.condition("V is at least 2.")(lambda V: V >= 2)
HEAD.condition('mode is "masked" or "causal".')(lambda mode: mode in MODES)
HEAD.condition('reduction is "mean" or "sum".')(lambda reduction: reduction in REDUCTIONS)
HEAD.condition("eps is positive.")(lambda eps: 0 < eps < math.inf)


@HEAD.condition("A label lies in [0, V) or equals ignore_index, which does not.")
def _labels_are_ids_or_ignored(case: Case) -> bool:
    vocabulary, ignore_index, labels = case.sizes["V"], case.option("ignore_index"), case["labels"]
    if 0 <= ignore_index < vocabulary or abs(ignore_index) >= 2**63:
        raise InvalidCase(f"ignore_index: must be an int64 outside [0, V), and V is {vocabulary}")
    if len(strays := labels[((labels < 0) | (labels >= vocabulary)) & (labels != ignore_index)]):
        raise InvalidCase(f"labels: must lie in [0, {vocabulary}) or be {ignore_index} (ignore_index), not {strays[0]}")
    return True
