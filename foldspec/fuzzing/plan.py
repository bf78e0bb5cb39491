"""The trials of one run of `fuzz`, made once for all of its candidates."""

import threading
from collections.abc import Callable
from typing import Self, TypeVar, cast

import numpy as np

from foldspec import registry, trials
from foldspec.judging.trial import Trial

RANDOM_CASES = 100
_LATER_BATCH = 400

T = TypeVar("T")


class Plan:
    """Safe to share between threads."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._lock = threading.RLock()
        self._made: dict[tuple[str, str], object] = {}
        self._draws: list[trials.Draw] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for draw in self._draws:
            draw.close()

    def boundary(self, exercise: str) -> list[Trial]:
        self._first_draw(exercise)
        return self._once(
            exercise, "boundary", lambda: trials.examples(exercise) + trials.boundary(exercise, self.seed)
        )

    def random(self, exercise: str) -> list[Trial]:
        return self._once(exercise, "random", self._first_draw(exercise).result)

    def later_batch(self, exercise: str, batch: int) -> list[Trial]:
        return self._draw(exercise, _LATER_BATCH, batch).result()

    def exhaustive(self, exercise: str) -> tuple[str, list[Trial]]:
        def make() -> tuple[str, list[Trial]]:
            enumeration = registry.generator(exercise).exhaustive(np.random.default_rng(self.seed))
            made = trials.trials_of(enumeration.cases)
            lost = len(enumeration.cases) - len(made)
            return enumeration.statement + (f", except {lost} too ill-conditioned to judge" if lost else ""), made

        return self._once(exercise, "exhaustive", make)

    def _first_draw(self, exercise: str) -> trials.Draw:
        return self._once(exercise, "draw", lambda: self._draw(exercise, RANDOM_CASES, 0))

    def _draw(self, exercise: str, count: int, batch: int) -> trials.Draw:
        draw = trials.Draw(exercise, self.seed, count, batch)
        self._draws.append(draw)
        return draw

    def _once(self, exercise: str, what: str, make: Callable[[], T]) -> T:
        with self._lock:
            if (exercise, what) not in self._made:
                self._made[exercise, what] = make()
            return cast(T, self._made[exercise, what])
