"""The standard trials of one exercise under one seed, made once for all candidates."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from foldspec.cases.standard import StandardCases
from foldspec.judging.answers import Answers, Trials
from foldspec.judging.trial import Trial

T = TypeVar("T")

_MORE_SMALL = 20


class Plan:
    """Safe to share between threads."""

    def __init__(self, answers: Answers, seed: int) -> None:
        self.answers, self.exercise, self.cases = answers, answers.exercise, StandardCases(answers.exercise, seed)
        self._lock = threading.Lock()
        self._made: dict[str, object] = {}

    def first(self) -> Trials:
        return self._once("first", lambda: self.answers.trials(self.cases.examples + self.cases.first))

    def small(self) -> Trials:
        return self._once("small", lambda: self.answers.trials(self.cases.small + self.cases.more_small(_MORE_SMALL)))

    def large(self) -> Trials:
        return self._once("large", lambda: self.answers.trials(self.cases.large + self.cases.larger))

    def exhaustive(self) -> tuple[str, list[Trial]]:
        def make() -> tuple[str, list[Trial]]:
            if not self.exercise.generator.exhaustive:
                return "nothing, since the exercise declares no enumeration", []
            enumeration = self.exercise.generator.exhaustive(self.cases.rng("exhaustive"))
            made = list(self.answers.trials(enumeration.cases))
            lost = len(enumeration.cases) - len(made)
            return enumeration.statement + (f", except {lost} too ill-conditioned to judge" if lost else ""), made

        return self._once("exhaustive", make)

    def _once(self, what: str, make: Callable[[], T]) -> T:
        with self._lock:
            if what not in self._made:
                self._made[what] = make()
            return cast(T, self._made[what])
