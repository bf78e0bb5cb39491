"""The parts of an exercise's specification."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from foldspec.definition.case import Array, Arrays, Case, Expected
from foldspec.definition.signature import Signature


@dataclass(frozen=True)
class Clause:
    """One requirement.

    `after` names clauses whose failure would make this one fail too, downstream. `within` names a wider clause
    that this one is a stage of: outputs alone show only the wider one, and a diagnosis narrows it. `reading`
    gives the reason where the statement is silent. `example` names the entry of `Spec.examples` that shows it.
    `points` is its weight in a score.
    """

    id: str
    rule: str
    after: tuple[str, ...] = ()
    within: str | None = None
    reading: str | None = None
    waivable: bool = False
    example: str | None = None
    points: float = 1


@dataclass(frozen=True)
class Region:
    """The elements of one result that a clause governs, and why they are what they are.

    `where` broadcasts against the result. A wrong zero breaks `if_zero` instead, where that is set.
    `stages` names the narrower clauses that these elements also put to the test.
    """

    clause: str
    result: str
    where: Array | bool = True
    reason: str = ""
    if_zero: str | None = None
    stages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Invariant:
    """A property of one call's results that needs no oracle. `holds` gives None where it does not apply."""

    statement: str
    holds: Callable[[Case, Arrays], bool | None]


@dataclass(frozen=True)
class Relation:
    """A property of two calls. From a case, its results and their tolerances, `predict` gives a second case and
    what must come of it, or None where it does not apply."""

    statement: str
    predict: Callable[[Case, Arrays, Arrays], tuple[Case, Expected] | None]


@dataclass(frozen=True)
class About:
    """What an exercise's page says of it beside the statement."""

    title: str = ""
    difficulty: str = ""
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spec:
    """All that judging needs of an exercise. `examples` starts with the worked example, and `stated` holds the
    outputs that its author gave for each.

    `check_values` raises InvalidCase for inputs of the right shapes that the exercise does not admit. `traits`
    describes a case in phrases that can follow "only". `needs_graph` marks the cases on which backward must reach an
    input, although every gradient is zero.
    """

    signature: Signature
    statement: str
    valid_inputs: tuple[str, ...]
    clauses: tuple[Clause, ...]
    examples: Mapping[str, Case] = field(default_factory=dict)
    stated: Mapping[str, Arrays] = field(default_factory=dict)
    check_values: Callable[[Case], None] = lambda case: None
    regions: Callable[[Case, Expected], Iterable[Region]] = lambda case, expected: ()
    invariants: tuple[Invariant, ...] = ()
    relations: tuple[Relation, ...] = ()
    traits: Callable[[Case], Iterable[str]] = lambda case: ()
    needs_graph: Callable[[Case], bool] = lambda case: False
    about: About = field(default_factory=About)

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def summary(self) -> str:
        return " ".join(self.statement.partition("\n\n")[0].split())

    @cached_property
    def clause(self) -> dict[str, Clause]:
        return {clause.id: clause for clause in self.clauses}

    @cached_property
    def judged(self) -> list[str]:
        """The clauses that a case can put to the test. Those of outputs that are not asked for only explain."""
        return [clause.id for clause in self.clauses if not (self.signature.only and clause.within)]

    def causes(self, clause: str) -> set[str]:
        """Every clause from whose failure that of `clause` could follow."""
        direct = self.clause[clause].after
        return set(direct).union(*map(self.causes, direct))

    def roots(self, broken: Iterable[str]) -> list[str]:
        """The broken clauses that are downstream of no other, in the order of the specification."""
        found = set(broken)
        return [clause.id for clause in self.clauses if clause.id in found and not self.causes(clause.id) & found]
