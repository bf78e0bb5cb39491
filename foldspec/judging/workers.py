"""The processes, forked from the fork server, that work out right answers."""

import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, Self, cast

from foldspec.definition.case import Case, Expected
from foldspec.definition.cost import cost
from foldspec.definition.exercise import Exercise
from foldspec.definition.memory import Memory
from foldspec.definition.oracle import NoAnswer
from foldspec.judging import reference_service
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Order
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

_MOST_WORKERS = 4

Derived = list[Expected | NoAnswer]


class _Worker(NamedTuple):
    """It keeps the memory of its costliest case so far, which is its `peak`."""

    peak: int
    pid: int
    channel: socket.socket


class Workers:
    """Safe to share between threads. Their peaks add up to no more than `memory` allows, unless one works alone."""

    def __init__(self, launcher: Launcher, memory: Memory | None = None) -> None:
        self.launcher, self.memory, self.for_expensive_cases = launcher, memory or Memory(), threading.Lock()
        self._idle: list[_Worker] = []
        self._busy, self._changed = 0, threading.Condition()
        self._pool = ThreadPoolExecutor(min(cores(), _MOST_WORKERS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # The workers end with the launcher.
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._idle:
            worker.channel.close()

    def begin(self, exercise: Exercise, questions: Sequence[Case], seed: int, *, exactly: bool) -> Future[Derived]:
        return self._pool.submit(lambda: self.asked(exercise, questions, seed, exactly=exactly)())

    def asked(
        self, exercise: Exercise, questions: Sequence[Case], seed: int | None = None, *, exactly: bool = False
    ) -> Callable[[], Derived]:
        """Returns what waits for the reply. With a `seed`, large results come as sketches.

        `exactly`, the worker runs the exact oracle too, which it must import.
        """
        worker, oracle = self._take(max(map(cost, questions))), exercise.oracle
        work = [(each, oracle.exact if exactly and oracle.affords(each) else None, seed) for each in questions]
        # Why it does not read shows when it does not answer.
        with suppress(ConnectionError):
            reference_service.send(
                worker.channel, (oracle.reference_with_detours, exercise.file, oracle.is_calibrated, work)
            )

        def reply() -> Derived:
            derived = None
            try:
                derived = reference_service.receive(worker.channel)
            except (EOFError, ConnectionError):
                largest = max(questions, key=cost).sizes_text
                raise FoldspecError(f"the reference did not finish at {largest}; memory may have run out") from None
            finally:
                self._give_back(worker, is_sound=derived is not None)
            if isinstance(derived, FoldspecError):
                raise derived
            return cast(Derived, derived)

        return reply

    def _take(self, needed: int) -> _Worker:
        allowed = self.memory.for_references
        with self._changed:
            self._changed.wait_for(lambda: not self._busy or self._busy + needed <= allowed)
            self._idle.sort(key=lambda each: each.peak)
            fitting = [each for each in self._idle if self._busy + each.peak <= allowed]
            chosen = next((each for each in fitting if each.peak >= needed), fitting[-1] if fitting else None)
            self._idle = [each for each in self._idle if each is not chosen]
            peak = max(needed, chosen.peak if chosen else 1)
            while self._idle and self._busy + peak + sum(each.peak for each in self._idle) > allowed:
                self._end(self._idle.pop())
            started = chosen[1:] if chosen else self.launcher.start(Order(service=reference_service.__name__))
            self._busy += peak
        return _Worker(peak, *started)

    def _give_back(self, worker: _Worker, *, is_sound: bool) -> None:
        with self._changed:
            self._busy -= worker.peak
            self._changed.notify_all()
            if is_sound and worker.peak <= self.memory.for_references // 2:
                self._idle.append(worker)
            else:
                self._end(worker)

    def _end(self, worker: _Worker) -> None:
        worker.channel.close()
        # It has ended already if the launcher has.
        with suppress(FoldspecError):
            self.launcher.end(worker.pid)
