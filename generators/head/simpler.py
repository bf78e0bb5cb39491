"""Shrinking steps that need to know the head."""

from collections.abc import Iterator

import numpy as np

from foldspec.spec.case import Case


def simpler(case: Case) -> Iterator[Case]:
    vocabulary, ignore_index = case.sizes["V"], case.option("ignore_index")
    ignored = case["labels"] == ignore_index
    for size in sorted({2, 3, vocabulary // 2, vocabulary * 7 // 8, vocabulary - 1} & set(range(2, vocabulary))):
        for start in (0, vocabulary - size):
            ids = {name: (case[name] - start).clip(0, size - 1) for name in ("tokens", "labels")}
            ids["labels"][ignored] = ignore_index
            yield case.take("V", np.arange(start, start + size)).with_arrays(**ids)
    if ignore_index != -100:
        yield case.with_options(ignore_index=-100).with_arrays(labels=np.where(ignored, -100, case["labels"]))
