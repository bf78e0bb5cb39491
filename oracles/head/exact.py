"""The head in mpmath, stage by stage under the statement's names, with derivatives worked out by hand.

Batch and position are flattened into one axis of rows.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldspec.definition.case import GRADIENT, Array, Case
from foldspec.numerics.precise import Precise, erfc, exp, log1p, mp, precision_for, sqrt

# Calls of mpmath's functions, each as costly as some 25 products of integers. This many take about 15 ms.
_AFFORDABLE = 850


class Target(NamedTuple):
    """An eligible target: its row, the row whose logits predict it, and its label."""

    row: int
    predictor: int
    label: int


@dataclass(frozen=True)
class Stages:
    """`probabilities` has a row for each of the `targets`."""

    u: Precise
    cdf: Precise
    a: Precise
    m: Precise
    v: Precise
    deviation: Precise
    normalised: Precise
    z: Precise
    logits: Precise
    targets: list[Target]
    probabilities: Precise
    token_loss: Precise
    divisor: int
    loss: Precise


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
    channels, targets = case.sizes["C"], eligible_targets(case)
    target_rows, predictors, labels = _columns(targets)
    with _precision(case):
        u = Precise.of(rows(case["hidden"])) @ case["head_weight"] + case["head_bias"]
        # erfc(-x) is 1 + erf(x), without the cancellation in the left tail.
        cdf = erfc(-u / sqrt(Precise.of(2))) / 2
        a = u * cdf

        m = a.sum(1, keepdims=True) / channels
        centred = a - m
        v = (centred * centred).sum(1, keepdims=True) / channels
        deviation = sqrt(v + float(case.option("eps")))
        normalised = centred / deviation
        z = normalised * case["norm_weight"] + case["norm_bias"]
        logits = z @ case["embedding"].T + case["vocab_bias"]

        shifted = logits[predictors] - logits[predictors].max(1, keepdims=True)
        weights = exp(shifted)
        total = weights.sum(1, keepdims=True)
        # The top weight is exactly 1. Taking it off keeps the digits of a loss near zero.
        losses = log1p(total[:, 0] - 1) - shifted[np.arange(len(targets)), labels]
        token_loss = Precise.of(np.zeros(case["labels"].size)).added_at(target_rows, losses)
        divisor = max(len(targets), 1) if case.option("reduction") == "mean" else 1
        probabilities, loss = weights / total, token_loss.sum() / divisor
    return Stages(u, cdf, a, m, v, deviation, normalised, z, logits, targets, probabilities, token_loss, divisor, loss)


def _columns(targets: list[Target]) -> Array:
    return np.array(targets, np.int64).reshape(-1, 3).T


def gelu_slope(u: Precise, cdf: Precise) -> Precise:
    return cdf + u * exp(u * u / -2) / Precise.of(2).through(lambda two: mp.sqrt(two * mp.pi))


def cotangent(case: Case, output: str) -> Array:
    return case.cotangents.get(output, np.zeros(case.output_shapes[output]))


def gradients(case: Case, stages: Stages) -> dict[str, Array]:
    """The gradient of sum(output * cotangent), summed over the outputs, for each float input."""
    channels, (target_rows, predictors, labels) = case.sizes["C"], _columns(stages.targets)
    with _precision(case):
        d_loss = Precise.of(cotangent(case, "loss")) / stages.divisor
        d_losses = d_loss + rows(cotangent(case, "token_loss"))[target_rows]
        d_logits = Precise.of(rows(cotangent(case, "logits")))
        is_label = np.arange(case.sizes["V"]) == labels[:, None]
        d_logits = d_logits.added_at(predictors, (stages.probabilities - is_label) * d_losses[:, None])

        d_lookups = Precise.of(rows(cotangent(case, "embeddings")))
        d_embedding = (d_logits.T @ stages.z).added_at(rows(case["tokens"]), d_lookups)

        d_z = d_logits @ case["embedding"]
        d_normalised = d_z * case["norm_weight"]
        through_mean = d_normalised.sum(1, keepdims=True) / channels
        through_variance = (d_normalised * stages.normalised).sum(1, keepdims=True) / channels
        d_a = (d_normalised - through_mean - stages.normalised * through_variance) / stages.deviation
        d_u = d_a * gelu_slope(stages.u, stages.cdf)

        found = {
            "hidden": d_u @ case["head_weight"].T,
            "embedding": d_embedding,
            "head_weight": Precise.of(rows(case["hidden"]).T) @ d_u,
            "head_bias": d_u.sum(0),
            "norm_weight": (d_z * stages.normalised).sum(0),
            "norm_bias": d_z.sum(0),
            "vocab_bias": d_logits.sum(0),
        }
    return {name: each.rounded().reshape(case[name].shape) for name, each in found.items()}


def exact(case: Case) -> dict[str, Array]:
    stages = forward(case)
    outputs = {"logits": stages.logits, "token_loss": stages.token_loss, "loss": stages.loss}
    results = {"embeddings": case["embedding"][case["tokens"]].astype(np.float64)}
    results |= {name: each.rounded().reshape(case.output_shapes[name]) for name, each in outputs.items()}
    if case.cotangents:
        results |= {GRADIENT + name: values for name, values in gradients(case, stages).items()}
    return results
