"""What the engine needs of an exercise's inputs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.signature import Sizes

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Rng = np.random.Generator

_LEAST_LONG = 256


@dataclass(frozen=True)
class Factor:
    """One way in which calls differ. Each level is a strategy, and the first is the plainest.

    `fine` levels are tried on small cases alone. A `narrowing` level, such as a mask that leaves nothing, hides what
    the other factors would show, so its cases count for it alone; at large sizes, so do those of a `costly` one.
    A factor that is `usually_plain` leaves its first level only to cover a pair. Its `regular` levels
    invite a shortcut, as a single chain does; the first most of all.
    """

    name: str
    levels: Mapping[str, "SearchStrategy[Any]"]
    fine: Collection[str] = ()
    narrowing: Collection[str] = ()
    costly: Collection[str] = ()
    usually_plain: bool = False
    regular: Sequence[str] = ()

    @property
    def most_regular(self) -> str:
        return (*self.regular, *self.levels)[0]


def constants(values: Mapping[str, Any]) -> dict[str, "SearchStrategy[Any]"]:
    from hypothesis.strategies import just

    return {name: just(value) for name, value in values.items()}


@dataclass(frozen=True)
class Axis:
    """`thin` is the range of its size in a small case, and `large` the power of two that it passes in a large one.
    All axes can be `middling` at once in a small case. At its `least` size, an axis that `narrows` hides much of the
    computation. It is `long` past where code tends to take another path; by default, at a quarter of `large`."""

    thin: tuple[int, int]
    middling: int
    large: int
    least: int = 1
    narrows: bool = False
    long: int | None = None

    @property
    def long_size(self) -> int:
        return self.long or max(self.large // 4, min(self.large, _LEAST_LONG)) + 3


@dataclass(frozen=True)
class Peak:
    """A real size that is too costly to meet every level, and the levels and options that it needs.

    One that `is_costly` even once goes with the long cases. One that `is_extra` is too large for some ordinary code,
    and so is no standard case: `fuzz` alone tries it, and may leave it out.
    """

    sizes: Sizes
    levels: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    is_costly: bool = False
    is_extra: bool = False


@dataclass(frozen=True)
class Draft:
    """What was drawn for one case: `drawn` holds the value of each of the exercise's own factors."""

    sizes: Sizes
    dtype: str
    options: Mapping[str, Any]
    drawn: Mapping[str, Any]


@dataclass(frozen=True)
class Enumeration:
    """Cases that between them hold every input of some kind. `statement` says exactly which."""

    statement: str
    cases: list[Case]


@dataclass(frozen=True)
class Generator:
    """`options` has a factor for each option, whose values may be functions of the sizes. `build` makes a valid case
    without cotangents, and `outputs` names those that should get one. `strategy` draws whole cases in another way.

    Each `crossed` group gets every combination. Nearly regular cases have the `regular_sizes`. `by_hand` gives
    the few cases that no factor expresses. `take`, `with_option` and `simpler` are edits that need knowledge of the
    exercise, and an edited case is used only if the generator `admits` it.
    """

    axes: Mapping[str, Axis]
    options: tuple[Factor, ...]
    factors: tuple[Factor, ...]
    build: Callable[[Rng, Draft], Case]
    outputs: Callable[[Case], Collection[str]] = lambda case: [
        x.name for x in case.signature.outputs if x.differentiable
    ]
    strategy: "SearchStrategy[Case] | None" = None
    exhaustive: Callable[[Rng], Enumeration] | None = None
    crossed: tuple[tuple[str, ...], ...] = ()
    peaks: Mapping[str, Peak] = field(default_factory=dict)
    regular_sizes: Sizes = field(default_factory=dict)
    by_hand: Callable[[Rng], Iterable[Case]] = lambda rng: ()
    take: Callable[[Case, str, Array], Case] = Case.take
    with_option: Callable[[Case, str, Any], Case] = Case.with_option
    simpler: Callable[[Case], Iterable[Case]] = lambda case: ()
    admits: Callable[[Case], bool] = lambda case: True
