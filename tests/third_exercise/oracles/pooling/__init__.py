"""Right answers for masked_sum."""

import math
from pathlib import Path

import numpy as np

from foldspec.oracles.oracle import Oracle
from foldspec.spec.case import GRADIENT, UNIT_ROUNDOFF, Expected
from foldspec.spec.table import Table


def exact(case):
    sums = [math.fsum(row[valid]) for row, valid in zip(case["values"], case["mask"], strict=True)]
    results = {"total": case.option("scale") * np.array(sums)}
    if case.cotangents:
        results[GRADIENT + "values"] = case.option("scale") * case["mask"] * case.cotangents["total"][:, None]
    return results


def expect(case):
    values, slack = exact(case), 8 * case.sizes["L"] * UNIT_ROUNDOFF[case.dtype]
    sizes = {name: abs(right) for name, right in values.items()}
    sizes["total"] = abs(case.option("scale") * case["values"].astype(float)).sum(axis=1)
    return Expected(values, {name: slack * size for name, size in sizes.items()})


def trace(case):
    return [Table("Totals", [("row", "total"), *enumerate(exact(case)["total"])])]


ORACLE = Oracle(exact, expect, trace, Path(__file__).parent)
