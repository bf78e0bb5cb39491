"""Inputs for the vocabulary head."""

from foldspec.generators.head import edits, factors
from foldspec.generators.head.build import outputs
from foldspec.generators.head.by_hand import by_hand
from foldspec.generators.head.exhaustive import exhaustive
from foldspec.generators.head.strategies import head_cases
from foldspec.spec.head import HEAD

HEAD.cases(
    axes=factors.AXES,
    options=factors.OPTIONS,
    factors=factors.FACTORS,
    build=factors.build,
    outputs=outputs,
    strategy=head_cases(),
    exhaustive=exhaustive,
    peaks=factors.PEAKS,
    regular_sizes={"B": 2, "L": 35, "C": 4, "V": 73},
    by_hand=by_hand,
    take=edits.take,
    with_option=edits.with_option,
)
