"""The processes, forked from the template, that work out right answers."""

import socket
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Self, cast

from foldspec.definition.case import Case, Expected
from foldspec.definition.exercise import Exercise
from foldspec.definition.oracle import NoAnswer
from foldspec.judging import reference_service
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Order
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

_MOST_WORKERS = 4
_MOST_FOR_A_KEPT_WORKER = 2**22

Derived = list[Expected | NoAnswer]


class Workers:
    """Safe to share between threads."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self._idle: list[tuple[int, socket.socket]] = []
        self._pool = ThreadPoolExecutor(min(cores(), _MOST_WORKERS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # The workers end with the launcher.
        self._pool.shutdown(wait=False, cancel_futures=True)
        for _, channel in self._idle:
            channel.close()

    def begin(self, exercise: Exercise, questions: Sequence[Case], *, exactly: bool) -> Future[Derived]:
        return self._pool.submit(lambda: self.asked(exercise, questions, exactly=exactly)())

    def asked(self, exercise: Exercise, questions: Sequence[Case], *, exactly: bool = False) -> Callable[[], Derived]:
        """Returns what waits for the reply. `exactly`, the worker runs the exact oracle too, which it must import."""
        try:
            pid, channel = self._idle.pop()
        except IndexError:
            pid, channel = self.launcher.start(Order(service=reference_service.__name__))
        oracle = exercise.oracle
        work = [(each, oracle.exact if exactly and oracle.affords(each) else None) for each in questions]
        reference_service.send(channel, (oracle.reference_with_detours, exercise.file, oracle.is_proven, work))

        def reply() -> Derived:
            try:
                derived = reference_service.receive(channel)
            except (EOFError, ConnectionError):
                channel.close()
                largest = max(questions, key=lambda case: case.elements).sizes_text
                raise FoldspecError(f"the reference did not finish at {largest}; memory may have run out") from None
            # A worker keeps the memory that it has used, so one that has used much is not kept.
            if questions[0].elements > _MOST_FOR_A_KEPT_WORKER:
                self._end(pid, channel)
            else:
                self._idle.append((pid, channel))
            if isinstance(derived, FoldspecError):
                raise derived
            return cast(Derived, derived)

        return reply

    def end_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._end(*self._idle.pop())

    def _end(self, pid: int, channel: socket.socket) -> None:
        channel.close()
        self.launcher.end(pid)
