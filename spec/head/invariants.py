"""Properties of the head that can be checked without an oracle."""

from dataclasses import replace

import numpy as np

from foldspec.definition.case import CONNECTED, GRADIENT, Arrays, Case, Expected
from foldspec.spec.head.clauses import eligible, needs_graph
from foldspec.spec.head.declaration import HEAD


@HEAD.invariant("ineligible losses are exactly zero")
def _ineligible_losses_are_zero(case: Case, results: Arrays) -> bool | None:
    ineligible = results["token_loss"][~eligible(case)]
    return not ineligible.any() if ineligible.size else None


@HEAD.invariant("with no targets, the loss is a graph-connected zero")
def _empty_loss_is_a_connected_zero(case: Case, results: Arrays) -> bool | None:
    if not needs_graph(case):
        return None
    gradients_are_zero = not any(results[GRADIENT + name].any() for name in case.differentiated)
    return bool(results["loss"] == 0 and results[CONNECTED] and gradients_are_zero)


def _other_reduction(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected] | None:
    count = int(eligible(case).sum())
    if count < 2:
        return None
    other, factor = ("sum", count) if case.option("reduction") == "mean" else ("mean", 1 / count)
    prediction = Expected(
        {"loss": results["loss"].astype(np.float64) * factor}, {"loss": 2 * tolerances["loss"] * factor}
    )
    return replace(case.with_options(reduction=other), cotangents={}), prediction


def _without_lookup_gradient(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected] | None:
    others = {name: values for name, values in case.cotangents.items() if name != "embeddings"}
    if "embeddings" not in case.cotangents or not others or "embedding" not in case.differentiated or case.aliases:
        return None
    name = GRADIENT + "embedding"
    decoder_part = results[name].astype(np.float64)
    np.subtract.at(decoder_part, case["tokens"], case.cotangents["embeddings"])
    return replace(case, cotangents=others), Expected({name: decoder_part}, {name: 2 * tolerances[name]})


def _other_targets(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected]:
    other = case.with_arrays(token_mask=~case["token_mask"], selected=~case["selected"], labels=case["tokens"])
    values = {name: results[name] for name in ("embeddings", "logits")}
    return replace(other, cotangents={"loss": np.ones((), case.dtype)}), Expected(
        values, {"logits": 2 * tolerances["logits"]}
    )


def _last_row_alone(case: Case, results: Arrays, tolerances: Arrays) -> tuple[Case, Expected] | None:
    if case.sizes["B"] == 1:
        return None
    values = {name: results[name][-1:] for name in ("embeddings", "logits", "token_loss")}
    slack = {name: 2 * tolerances[name][-1:] for name in ("logits", "token_loss")}
    return case.take("B", np.array([-1])), Expected(values, slack)


HEAD.relation("sum = mean x count", _other_reduction)
HEAD.relation("E's gradient is the lookup's plus the decoder's", _without_lookup_gradient)
HEAD.relation("logits and embeddings do not depend on masks or labels", _other_targets)
HEAD.relation("batch rows are independent", _last_row_alone)
