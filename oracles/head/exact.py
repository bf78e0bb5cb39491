"""The head in mpmath, stage by stage under the statement's names, with derivatives worked out by hand.

Batch and position are flattened into one axis of rows.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldspec.definition.case import GRADIENT, Array, Case
from foldspec.numerics.precise import erfc, exp, lift, matmul, mp, precision_for, rounded, sqrt

# Calls of mpmath's functions, each as dear as some 25 products of integers. This many take about 30 ms.
_AFFORDABLE = 850


@dataclass(frozen=True)
class Target:
    """An eligible target: its row, the row whose logits predict it, and its label."""

    row: int
    predictor: int
    label: int


@dataclass(frozen=True)
class Stages:
    u: Array
    cdf: Array
    a: Array
    m: Array
    v: Array
    deviation: Array
    normalised: Array
    z: Array
    logits: Array
    probabilities: dict[Target, Array]
    token_loss: Array
    divisor: int
    loss: Any


def rows(values: Array) -> Array:
    return values.reshape(-1, *values.shape[2:])


def eligible_targets(case: Case) -> list[Target]:
    token_mask, selected, labels = (case[name].tolist() for name in ("token_mask", "selected", "labels"))
    length, causal = case.sizes["L"], case.option("mode") == "causal"
    targets = []
    for b in range(case.sizes["B"]):
        for t in range(length):
            if not (token_mask[b][t] and selected[b][t] and labels[b][t] != case.option("ignore_index")):
                continue
            if not causal:
                targets.append(Target(b * length + t, b * length + t, labels[b][t]))
            elif t >= 1 and token_mask[b][t - 1]:
                targets.append(Target(b * length + t, b * length + t - 1, labels[b][t]))
    return targets


def affords(case: Case) -> bool:
    positions, channels, vocabulary = case.sizes["B"] * case.sizes["L"], case.sizes["C"], case.sizes["V"]
    return (positions + 2) * (channels + vocabulary) * (1 + channels / 25) <= _AFFORDABLE


def _precision(case: Case) -> AbstractContextManager[None]:
    return precision_for([*(case[name] for name in case.float_names), *case.cotangents.values(), case.option("eps")])


def forward(case: Case) -> Stages:
    channels = case.sizes["C"]
    with _precision(case):
        u = matmul(rows(case["hidden"]), case["head_weight"]) + lift(case["head_bias"])
        # erfc(-x) is 1 + erf(x), without the cancellation in the left tail.
        cdf = erfc(u * -mp.sqrt(0.5)) / 2
        a = u * cdf

        m = a.sum(axis=1, keepdims=True) / channels
        centred = a - m
        v = (centred * centred).sum(axis=1, keepdims=True) / channels
        deviation = sqrt(v + case.option("eps"))
        normalised = centred / deviation
        z = normalised * lift(case["norm_weight"]) + lift(case["norm_bias"])
        logits = matmul(z, case["embedding"].T) + lift(case["vocab_bias"])

        token_loss = np.full(len(logits), mp.zero)
        probabilities = {}
        for target in eligible_targets(case):
            token_loss[target.row], probabilities[target] = _score(logits[target.predictor], target.label)
        divisor = max(len(probabilities), 1) if case.option("reduction") == "mean" else 1
        loss = mp.fsum(token_loss) / divisor
    return Stages(u, cdf, a, m, v, deviation, normalised, z, logits, probabilities, token_loss, divisor, loss)


def _score(logits: Array, label: int) -> tuple[Any, Array]:
    top = int(logits.argmax())
    weights = exp(logits - logits[top])
    # The top weight is exactly 1. Keeping it apart keeps the digits of a loss near zero.
    others = mp.fsum(weight for position, weight in enumerate(weights) if position != top)
    log_total = mp.log1p(others) if others < 2.0**-30 else mp.log(1 + others)
    return log_total + (logits[top] - logits[label]), weights / (1 + others)


def gelu_slope(u: Array, cdf: Array) -> Array:
    return np.asarray(cdf + u * exp(u * u / -2) / mp.sqrt(2 * mp.pi))


def cotangent(case: Case, output: str) -> Array:
    return case.cotangents.get(output, np.zeros(case.output_shapes[output])).astype(np.float64)


def gradients(case: Case, stages: Stages) -> dict[str, Array]:
    """The gradient of sum(output * cotangent), summed over the outputs, for each float input."""
    channels = case.sizes["C"]
    with _precision(case):
        d_logits = lift(rows(cotangent(case, "logits")))
        d_token_loss = (
            lift(rows(cotangent(case, "token_loss"))) + mp.mpf(cotangent(case, "loss").item()) / stages.divisor
        )
        for target, probabilities in stages.probabilities.items():
            d_logits[target.predictor] += probabilities * d_token_loss[target.row]
            d_logits[target.predictor, target.label] -= d_token_loss[target.row]

        d_embedding = matmul(d_logits.T, stages.z)
        for token, d_row in zip(rows(case["tokens"]), rows(cotangent(case, "embeddings")), strict=True):
            d_embedding[token] += lift(d_row)

        d_z = matmul(d_logits, case["embedding"])
        d_normalised = d_z * lift(case["norm_weight"])
        through_mean = d_normalised.sum(axis=1, keepdims=True) / channels
        through_variance = (d_normalised * stages.normalised).sum(axis=1, keepdims=True) / channels
        d_a = (d_normalised - through_mean - stages.normalised * through_variance) / stages.deviation
        d_u = d_a * gelu_slope(stages.u, stages.cdf)

        return {
            "hidden": rounded(matmul(d_u, case["head_weight"].T)).reshape(case["hidden"].shape),
            "embedding": rounded(d_embedding),
            "head_weight": rounded(matmul(rows(case["hidden"]).T, d_u)),
            "head_bias": rounded(d_u.sum(axis=0)),
            "norm_weight": rounded((d_z * stages.normalised).sum(axis=0)),
            "norm_bias": rounded(d_z.sum(axis=0)),
            "vocab_bias": rounded(d_logits.sum(axis=0)),
        }


def exact(case: Case) -> dict[str, Array]:
    stages = forward(case)
    results = {
        "embeddings": case["embedding"][case["tokens"]].astype(np.float64),
        "logits": rounded(stages.logits).reshape(case.output_shapes["logits"]),
        "token_loss": rounded(stages.token_loss).reshape(case.output_shapes["token_loss"]),
        "loss": rounded(stages.loss),
    }
    if case.cotangents:
        results |= {GRADIENT + name: values for name, values in gradients(case, stages).items()}
    return results
