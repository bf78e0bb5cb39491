"""The trials of one run of `fuzz`, made once for all of its candidates."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from foldspec.answers import Answers, Trials
from foldspec.cases.standard import StandardCases
from foldspec.judging.trial import Trial

T = TypeVar("T")

_MORE_SMALL = 20


class Plan:
    """Safe to share between threads."""

    def __init__(self, answers: Answers, seed: int) -> None:
        self.answers, self.seed = answers, seed
        self._lock = threading.RLock()
        self._made: dict[tuple[str, str], object] = {}

    def cases(self, exercise: str) -> StandardCases:
        return self._once(exercise, "cases", lambda: StandardCases(exercise, self.seed))

    def first(self, exercise: str) -> Trials:
        cases = self.cases(exercise)
        return self._once(exercise, "first", lambda: self.answers.trials(cases.examples + cases.first))

    def small(self, exercise: str) -> Trials:
        cases = self.cases(exercise)
        return self._once(exercise, "small", lambda: self.answers.trials(cases.small + cases.more_small(_MORE_SMALL)))

    def large(self, exercise: str) -> Trials:
        cases = self.cases(exercise)
        return self._once(exercise, "large", lambda: self.answers.trials(cases.large + cases.larger))

    def exhaustive(self, exercise: str) -> tuple[str, list[Trial]]:
        def make() -> tuple[str, list[Trial]]:
            cases = self.cases(exercise)
            enumeration = cases.space.generator.exhaustive(cases.rng("exhaustive"))
            made = list(self.answers.trials(enumeration.cases))
            lost = len(enumeration.cases) - len(made)
            return enumeration.statement + (f", except {lost} too ill-conditioned to judge" if lost else ""), made

        return self._once(exercise, "exhaustive", make)

    def _once(self, exercise: str, what: str, make: Callable[[], T]) -> T:
        with self._lock:
            if (exercise, what) not in self._made:
                self._made[exercise, what] = make()
            return cast(T, self._made[exercise, what])
