"""Right answers for masked_sum."""

import math
from pathlib import Path

import numpy as np

from foldspec.oracles.oracle import Oracle
from foldspec.spec.case import GRADIENT
from foldspec.spec.table import Table


def exact(case):
    sums = [math.fsum(row[valid]) for row, valid in zip(case["values"], case["mask"], strict=True)]
    results = {"total": case.option("scale") * np.array(sums)}
    if case.cotangents:
        results[GRADIENT + "values"] = case.option("scale") * case["mask"] * case.cotangents["total"][:, None]
    return results


def trace(case):
    return [Table("Totals", [("row", "total"), *enumerate(exact(case)["total"])])]


ORACLE = Oracle("masked_sum", exact, lambda case: case.is_small, trace, Path(__file__).parent)
