"""The standard trials of one exercise under one seed, made once for all candidates."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar, cast

from foldspec.cases.standard import StandardCases
from foldspec.definition.case import Case
from foldspec.judging.answers import Answers, Trials
from foldspec.judging.trial import Trial

T = TypeVar("T")

_MORE_SMALL = 20
# Past this weight, a case needs most of 1 GB.
_HEAVY = 2**22


class Plan:
    """Safe to share between threads. One that `is_for_one` candidate keeps no large trial, and so saves memory."""

    def __init__(self, answers: Answers, seed: int, *, is_for_one: bool = False) -> None:
        self.answers, self.exercise, self.cases = answers, answers.exercise, StandardCases(answers.exercise, seed)
        self._lock, self._is_for_one = threading.Lock(), is_for_one
        self._made: dict[str, object] = {}

    def first(self) -> Trials:
        return self._once("first", lambda: self.answers.trials(self.cases.examples + self.cases.first))

    def small(self) -> Trials:
        def cases() -> Iterator[Case]:
            """In parts, so that the workers can start on the first."""
            yield from self.cases.pairs
            yield from self.cases.crossed + self.cases.swept
            yield from self.cases.fine_pairs + self.cases.more_small(_MORE_SMALL)

        return self._once("small", lambda: self.answers.trials(cases(), at_once=True))

    def large(self, *, at_once: bool = False) -> Trials:
        return self._bulky("large", lambda: self.cases.large + self.cases.larger, at_once)

    def long(self) -> Trials:
        return self._bulky("long", partial(self._long_between, 0, _HEAVY), at_once=False)

    def heavy(self, most: int) -> Iterator[Trials]:
        """The other long cases up to that weight, one at a time."""
        for case in self._long_between(_HEAVY, most):
            yield self._bulky(case.name, [case].copy, at_once=False)

    def exhaustive(self) -> tuple[str, list[Trial]]:
        def make() -> tuple[str, list[Trial]]:
            if not self.exercise.generator.exhaustive:
                return "nothing, since the exercise declares no enumeration", []
            enumeration = self.exercise.generator.exhaustive(self.cases.rng("exhaustive"))
            made = list(self.answers.trials(enumeration.cases))
            lost = len(enumeration.cases) - len(made)
            return enumeration.statement + (f", except {lost} too ill-conditioned to judge" if lost else ""), made

        return self._once("exhaustive", make)

    def _long_between(self, above: int, most: int) -> list[Case]:
        return [each for each in self.cases.long if above < self.cases.space.weight(each.sizes) <= most]

    def _bulky(self, what: str, cases: Callable[[], list[Case]], at_once: bool) -> Trials:
        def make() -> Trials:
            return self.answers.trials(cases(), keep=not self._is_for_one, at_once=at_once)

        return make() if self._is_for_one else self._once(what, make)

    def _once(self, what: str, make: Callable[[], T]) -> T:
        with self._lock:
            if what not in self._made:
                self._made[what] = make()
            return cast(T, self._made[what])
