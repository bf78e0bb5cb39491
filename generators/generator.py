"""What the engine needs of an exercise's inputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foldspec.spec.case import Case

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Rng = np.random.Generator


@dataclass(frozen=True)
class Enumeration:
    """Cases that between them hold every input of some kind. `statement` says exactly which."""

    statement: str
    cases: list[Case]


@dataclass(frozen=True)
class Generator:
    """`boundary` gives the named cases of every run; the seed varies their values and never their kinds.

    The shrinker cuts the `free_axes` by itself. `simpler` offers it the edits that need knowledge of the exercise.
    """

    boundary: Callable[[Rng], Iterable[Case]]
    strategy: Callable[[], "SearchStrategy[Case]"]
    exhaustive: Callable[[Rng], Enumeration]
    free_axes: tuple[str, ...]
    simpler: Callable[[Case], Iterable[Case]] = lambda case: ()
