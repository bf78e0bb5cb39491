"""A buckets case from its chain layout, its options and a source of random numbers."""

from foldspec.definition.case import Case
from foldspec.definition.generator import Rng
from foldspec.generators.buckets.layouts import Layout
from foldspec.spec.buckets.declaration import SIGNATURE, feature_count

DIFFERENTIABLE = ("embedding",)


def bucket_case(rng: Rng, layout: Layout, channels: int = 2, dtype: str = "float64", **options: int) -> Case:
    """The case has no cotangents."""
    r, c = (int(options.get(name, default)) for name, default in SIGNATURE.defaults.items())
    given = layout | {"weight": rng.standard_normal((feature_count(r, c), channels))}
    return Case(SIGNATURE, {x.name: given[x.name].astype(x.dtype(dtype)) for x in SIGNATURE.inputs}, options)
