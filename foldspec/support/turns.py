"""Sharing the machine between candidates."""

import math
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
# Each still holds its memory.
MOST_PAUSED = 16


class Turns:
    """Up to `jobs` work side by side, except that a second try has the machine to itself, if it is to be `alone`."""

    def __init__(self, jobs: float = math.inf, *, alone: bool = True) -> None:
        self._jobs, self._alone = jobs, alone
        self._changed, self._door = threading.Condition(), threading.Lock()
        self._running: set[Turn] = set()
        self._paused: set[Turn] = set()

    def at_most(self, jobs: int) -> None:
        with self._changed:
            self._jobs = min(self._jobs, jobs)

    def with_second_try(self, work: Callable[["Turn"], tuple[Result, bool]]) -> Result:
        """`work` also says whether a busy machine may be to blame for its result."""
        result, in_doubt = self._taking(Turn(self, is_alone=False), work)
        return self._taking(Turn(self, is_alone=self._alone), work)[0] if in_doubt else result

    def _taking(self, turn: "Turn", work: Callable[["Turn"], Result]) -> Result:
        # Whoever waits to be alone keeps newcomers at the door.
        with self._door:
            self.enter(turn)
        try:
            return work(turn)
        finally:
            self.leave(turn, for_good=True)

    def enter(self, turn: "Turn") -> None:
        def is_free() -> bool:
            is_shared = not any(each.is_alone for each in (turn, *self._running))
            return len(self._running) < (self._jobs if is_shared else 1)

        with self._changed:
            self._changed.wait_for(is_free)
            self._running.add(turn)
            self._paused.discard(turn)

    def leave(self, turn: "Turn", *, for_good: bool) -> bool:
        with self._changed:
            if not for_good and len(self._paused) >= MOST_PAUSED:
                return False
            self._running.discard(turn)
            self._paused.discard(turn) if for_good else self._paused.add(turn)
            self._changed.notify_all()
            return True


class Turn:
    """One piece of work's place. While it is paused, another may have that."""

    def __init__(self, turns: Turns, *, is_alone: bool) -> None:
        self._turns, self.is_alone, self.is_paused = turns, is_alone, False

    def pause(self) -> None:
        self.is_paused = self._turns.leave(self, for_good=False)

    def resume(self) -> None:
        self._turns.enter(self)
        self.is_paused = False
