"""The standard trials of one exercise under one seed, made once for all candidates."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from foldspec.definition.case import Case
from foldspec.generation.stages import StandardCases
from foldspec.judging.answers import Answers, Trials
from foldspec.judging.trial import Trial

T = TypeVar("T")


class Plan:
    """Safe to share between threads. One that `is_for_one` candidate keeps no large trial, and so saves memory."""

    def __init__(self, answers: Answers, seed: int, *, is_for_one: bool = False) -> None:
        self.answers, self.exercise, self.cases = answers, answers.exercise, StandardCases(answers.exercise, seed)
        self._lock, self._is_for_one = threading.RLock(), is_for_one
        self._made: dict[str, object] = {}

    def first(self) -> Trials:
        return self.once("first", lambda: self.answers.trials(self.cases.examples + self.cases.first))

    def small(self) -> Trials:
        return self.once("small", lambda: self.answers.trials(self.cases.small_as_made(), at_once=True))

    def large(self, *, at_once: bool = False) -> Trials:
        return self._bulky("large", lambda: self.cases.large, at_once)

    def long(self) -> Trials:
        return self._bulky("long", lambda: self.cases.long, at_once=False)

    def exhaustive(self) -> tuple[str, list[Trial]]:
        def make() -> tuple[str, list[Trial]]:
            if not self.exercise.generator.exhaustive:
                return "nothing, since the exercise declares no enumeration", []
            enumeration = self.exercise.generator.exhaustive(self.cases.rng("exhaustive"))
            made = list(self.answers.trials(enumeration.cases))
            lost = len(enumeration.cases) - len(made)
            return enumeration.statement + (f", except {lost} too ill-conditioned to judge" if lost else ""), made

        return self.once("exhaustive", make)

    def _bulky(self, what: str, cases: Callable[[], list[Case]], at_once: bool) -> Trials:
        def make() -> Trials:
            return self.answers.trials(cases(), keep=not self._is_for_one, at_once=at_once)

        return make() if self._is_for_one else self.once(what, make)

    def once(self, what: str, make: Callable[[], T]) -> T:
        with self._lock:
            if what not in self._made:
                self._made[what] = make()
            return cast(T, self._made[what])
