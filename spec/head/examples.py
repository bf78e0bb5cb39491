"""Cases small enough to check by hand. They illustrate the clauses, and are a suite's public cases."""

import math
from typing import Any

from foldspec.definition.case import Case
from foldspec.definition.validity import parse_case, with_call_details
from foldspec.spec.head.declaration import HEAD, SIGNATURE


def plain_case(labels: list[int], **changes: Any) -> Case:
    """One sequence with C = V = 2 in which, unless changed, every position has probabilities 1/4 and 3/4."""
    length = len(labels)
    arguments = {
        "hidden": [[[0, 0]] * length],
        "embedding": [[1, 0], [0, 1]],
        "head_weight": [[1, 0], [0, 1]],
        "head_bias": [0, 0],
        "norm_weight": [1, 1],
        "norm_bias": [0, 0],
        "vocab_bias": [0, math.log(3)],
        "token_mask": [[True] * length],
        "selected": [[True] * length],
        "tokens": [[0] * length],
        "labels": [labels],
    }
    return parse_case(SIGNATURE, arguments | changes)


# The statement's example starts at z = [[1, -1], [0, 1]]. GELU(20) = 20 and sqrt(100 + 300) = 20 make the normalised
# values exactly +-1/2, which norm_weight and norm_bias carry to that z.
_WORKED = plain_case(
    [0, 1],
    hidden=[[[20, 0], [0, 20]]],
    norm_weight=[1, 2],
    norm_bias=[0.5, 0],
    vocab_bias=[0, 0],
    tokens=[[1, 0]],
    mode="causal",
    eps=300.0,
)

EXAMPLES = {
    "worked-example": _WORKED,
    "stages": plain_case(
        [2],
        hidden=[[[1, -2, 0.5]]],
        head_weight=[[1, 0, 1], [0, 1, 0], [2, 0, -1]],
        head_bias=[0, 1, 0],
        norm_weight=[1, 2, 1],
        norm_bias=[0, 0, 1],
        embedding=[[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]],
        vocab_bias=[0, 0, 0, 1],
    ),
    "masked-targets": plain_case([0, 0, 0, -100, 1], token_mask=[[1, 0, 1, 1, 1]], selected=[[1, 1, 0, 1, 1]]),
    "causal-targets": plain_case(
        [0, 0, 1, 0, 0], token_mask=[[1, 1, 1, 0, 1]], selected=[[1, 0, 1, 1, 1]], mode="causal", reduction="sum"
    ),
    "large-logits": plain_case([0], vocab_bias=[0, 1000]),
    "no-targets": with_call_details(plain_case([-100]), {}, {"loss": 1}),
    "tied-gradient": with_call_details(
        plain_case([0], hidden=[[[1, 0]]], vocab_bias=[0, 0]), {}, {"embeddings": [[[1, 1]]], "loss": 1}
    ),
}

for _name, _case in EXAMPLES.items():
    HEAD.example(_name, _case)
