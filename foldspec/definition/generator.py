"""What the engine needs of an exercise's inputs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from foldspec.definition.case import Array, Case
from foldspec.definition.packing import Packed
from foldspec.definition.signature import Sizes
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Rng = np.random.Generator


@dataclass(frozen=True)
class Factor:
    """One way in which calls differ. Each level is a strategy, and the first is the baseline.

    `low_priority` levels are left out of the pairs at large sizes. A `masking` level, such as a mask that leaves
    nothing, hides what the other factors would show, so its cases count for it alone; at large sizes, so do those of
    an `expensive` one. A factor that is `usually_baseline` leaves that level only to cover a pair. Its `regular`
    levels invite a shortcut, as a single chain does; the first most of all. If it names `axes`, no other bears on it.
    """

    name: str
    levels: Mapping[str, "SearchStrategy[Any]"]
    low_priority: Collection[str] = ()
    masking: Collection[str] = ()
    expensive: Collection[str] = ()
    usually_baseline: bool = False
    regular: Sequence[str] = ()
    axes: Collection[str] = ()

    @property
    def baseline(self) -> str:
        return next(iter(self.levels))

    @property
    def most_regular(self) -> str:
        return (*self.regular, self.baseline)[0]


def constants(values: Mapping[str, Any]) -> dict[str, "SearchStrategy[Any]"]:
    from hypothesis.strategies import just

    return {name: just(value) for name, value in values.items()}


def by_name(*functions: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {each.__name__.replace("_", " ").strip(): each for each in functions}


@dataclass(frozen=True)
class Axis:
    """The sizes of an axis. Those that are left out are derived.

    `thin` is its range in small cases, `middling` its size in medium ones, `long` that in long ones, and `large` the
    power of two that large ones pass. No case lies outside `least` and `most`, and some reach each.
    """

    thin: tuple[int, int] | None = None
    middling: int | None = None
    large: int | None = None
    least: int = 1
    long: int | None = None
    most: int | None = None

    def __post_init__(self) -> None:
        is_range = isinstance(self.thin, tuple | list) and len(self.thin) == 2
        given = [*(self.thin if self.thin and is_range else ()), self.middling, self.large, self.long, self.most]
        if any(type(x) is not int or x < 1 for x in (self.least, *(x for x in given if x is not None))):
            raise FoldspecError(f"each size of an Axis must be a whole number from 1 up: {self}")
        if self.thin is not None and not (is_range and self.thin[0] <= self.thin[1]):
            raise FoldspecError(f"thin must be a range such as (4, 7): {self}")
        if self.most and self.most < self.least:
            raise FoldspecError(f"most must not be below least: {self}")


@dataclass(frozen=True)
class Extent:
    """An `Axis` with nothing left out. A length counts positions, as a mask's last axis does."""

    least: int
    small: tuple[int, int]
    medium: int
    long: int
    large: int
    longest: int
    most: float
    is_length: bool
    is_vocabulary: bool


@dataclass(frozen=True)
class Draft:
    """What was drawn for one case: the value of each factor, and the `arrays` of the inputs that the engine derives."""

    sizes: Sizes
    dtype: str
    options: Mapping[str, Any]
    drawn: Mapping[str, Any]
    arrays: Mapping[str, Packed] = field(default_factory=dict)


@dataclass(frozen=True)
class Enumeration:
    """Cases that between them hold every input of some kind. `statement` says exactly which."""

    statement: str
    cases: list[Case]


@dataclass(frozen=True)
class Generator:
    """`options` has a factor for each option, whose values may be functions of the sizes. `build` makes a valid case
    without cotangents, and `outputs` names those that should get one. `sizes` are real ones to reach, and `numbers` are
    those in the reference.

    Each `crossed` group of factors gets every combination. `take` and `with_option` are edits that may
    need knowledge of the exercise, and an edited case is used only if the generator `admits` it. `on_constraints`
    gives inputs the values that the function will see.
    """

    axes: Mapping[str, Extent]
    options: tuple[Factor, ...]
    factors: tuple[Factor, ...]
    build: Callable[[Rng, Draft], Case]
    admits: Callable[[Case], bool]
    sizes: Sequence[Sizes] = ()
    numbers: Sequence[float] = ()
    crossed: tuple[tuple[str, ...], ...] = ()
    outputs: Callable[[Case], Collection[str]] = lambda case: [
        x.name for x in case.signature.outputs if x.differentiable
    ]
    exhaustive: Callable[[Rng], Enumeration] | None = None
    take: Callable[[Case, str, Array], Case] = Case.take
    with_option: Callable[[Case, str, Any], Case] = Case.with_option
    on_constraints: Callable[[Case], Case] = lambda case: case
