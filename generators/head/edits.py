"""Edits of a case that need to know the head."""

from typing import Any

import numpy as np

from foldspec.definition.case import Array, Case


def take(case: Case, axis: str, kept: Array) -> Case:
    """Ids follow their rows of the vocabulary. One whose row is gone becomes the nearest that is left."""
    cut = case.take(axis, kept)
    if axis != "V":
        return cut
    ids = {name: np.searchsorted(kept, case[name]).clip(max=len(kept) - 1) for name in ("tokens", "labels")}
    ignore_index, ignored = case.option("ignore_index"), case["labels"] == case.option("ignore_index")
    if 0 <= ignore_index < len(kept):
        ignore_index = len(kept)
        cut = cut.with_options(ignore_index=ignore_index)
    return cut.with_arrays(tokens=ids["tokens"], labels=np.where(ignored, ignore_index, ids["labels"]))


def with_option(case: Case, name: str, value: Any) -> Case:
    if name == "ignore_index":
        case = case.with_arrays(labels=np.where(case["labels"] == case.option(name), value, case["labels"]))
    return case.with_options(**{name: value})
