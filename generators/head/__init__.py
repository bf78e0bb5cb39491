"""Inputs for the vocabulary head."""

from foldspec.generators.head import edits, factors
from foldspec.generators.head.build import outputs
from foldspec.generators.head.exhaustive import exhaustive
from foldspec.spec.head import HEAD

HEAD.cases(
    options=factors.OPTIONS,
    factors=factors.FACTORS,
    build=factors.build,
    outputs=outputs,
    exhaustive=exhaustive,
    take=edits.take,
    with_option=edits.with_option,
)
