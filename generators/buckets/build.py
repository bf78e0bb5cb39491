"""A buckets case from its chain layout, its options and a source of random numbers."""

from collections.abc import Callable

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.generator import Rng
from foldspec.definition.packing import unpacked
from foldspec.definition.values import normal
from foldspec.generators.buckets.layouts import Layout
from foldspec.spec.buckets.declaration import SIGNATURE, feature_count

DIFFERENTIABLE = ("embedding",)

# Kinds of weight, each made from standard normal values.
WEIGHTS: dict[str, Callable[[Array], Array]] = {
    "ordinary": lambda values: values,
    "tiny": lambda values: values * 1e-20,
    "huge": lambda values: values * 1e20,
    "offset": lambda values: values + 1000,
    "constant": lambda values: np.full_like(values, 0.1),
    "sparse": np.round,
    "widened": lambda values: values * (np.arange(values.shape[1]) < max(values.shape[1] // 3, 1)),
    "zero": np.zeros_like,
    "mixed-channels": lambda values: values * 1e6 ** (np.arange(values.shape[1]) % 3 - 1),
}


def bucket_case(
    rng: Rng, layout: Layout, channels: int = 2, dtype: str = "float64", weights: str = "ordinary", **options: int
) -> Case:
    """The case has no cotangents."""
    r, c = (int(options.get(name, default)) for name, default in SIGNATURE.defaults.items())
    given = layout | {"weight": WEIGHTS[weights](unpacked(normal(rng, (feature_count(r, c), channels))))}
    arrays = {field.name: given[field.name].astype(field.dtype(dtype)) for field in SIGNATURE.inputs}
    return Case(SIGNATURE, arrays, options)
