"""Every stage of the head for one case, for a person to read."""

import numpy as np

from foldspec.definition.case import Case
from foldspec.definition.table import Table
from foldspec.oracles.head.exact import forward, rows
from foldspec.spec.head.clauses import exclusions


def trace(case: Case) -> list[Table]:
    stages = forward(case)
    places = list(np.ndindex(case["labels"].shape))
    tables = {
        "Lookup": {"token": rows(case["tokens"]), "embeddings": rows(case["embedding"][case["tokens"]])},
        "Dense layer and GELU": {"hidden": rows(case["hidden"]), "u": stages.u.rounded(), "a": stages.a.rounded()},
        "LayerNorm and decoder": {
            "m": stages.m[:, 0].rounded(),
            "v": stages.v[:, 0].rounded(),
            "z": stages.z.rounded(),
            "logits": stages.logits.rounded(),
        },
    }
    traced = [
        Table(title, [("b, t", *columns), *zip((f"{b}, {t}" for b, t in places), *columns.values(), strict=True)])
        for title, columns in tables.items()
    ]

    excluded = exclusions(case)
    predictor = {target.row: places[target.predictor][1] for target in stages.targets}
    targets: list[tuple[object, ...]] = [("b, t", "token_mask", "selected", "label", "token_loss", "eligible?")]
    for row, (b, t) in enumerate(places):
        reasons = [reason for _, positions, reason in excluded if positions[b, t]]
        why = f"no: {reasons[0]}" if reasons else f"yes: predicted by logits[{b}, {predictor[row]}]"
        given = (case[name][b, t] for name in ("token_mask", "selected", "labels"))
        targets.append((f"{b}, {t}", *given, float(stages.token_loss[row].rounded()), why))
    summed, loss = (float(each.rounded()) for each in (stages.token_loss.sum(), stages.loss))
    total = (len(predictor), summed, case.option("reduction"), loss)
    return [
        *traced,
        Table(f"Targets in {case.option('mode')} mode", targets),
        Table("Loss", [("eligible targets", "sum of token_loss", "reduction", "loss"), total]),
    ]
