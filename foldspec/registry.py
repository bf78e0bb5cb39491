"""The one place where the engine meets the exercises."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from foldspec.errors import FoldspecError
from foldspec.spec.exercise import Spec
from foldspec.spec.validity import suggestion

if TYPE_CHECKING:
    from foldspec.generators.generator import Generator
    from foldspec.oracles.oracle import Oracle

# Each function's name, and the name of its module in spec/, oracles/ and generators/.
EXERCISES = {
    "masked_lm_head_loss": "head",
    "esmfold2_relative_position_buckets": "buckets",
}


def spec(exercise: str) -> Spec:
    if exercise not in EXERCISES:
        raise FoldspecError(f"there is no exercise named {exercise}. {suggestion(exercise, EXERCISES)}")
    return cast(Spec, import_module(f"foldspec.spec.{EXERCISES[exercise]}").SPEC)


def specs() -> list[Spec]:
    return [spec(exercise) for exercise in EXERCISES]


def oracle(exercise: str) -> "Oracle":
    return cast("Oracle", import_module(f"foldspec.oracles.{EXERCISES[exercise]}").ORACLE)


def generator(exercise: str) -> "Generator":
    return cast("Generator", import_module(f"foldspec.generators.{EXERCISES[exercise]}").GENERATOR)
