"""Trials in bulk. Processes forked from the template run the reference, while this one runs the exact oracle."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Self, cast

from foldspec.definition.case import Case, Expected
from foldspec.definition.exercise import Exercise
from foldspec.judging import reference_service
from foldspec.judging.expecting import exact_values, promoted, question_for, trials_from
from foldspec.judging.trial import Trial
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Order
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

_MOST_WORKERS = 4
_MOST_FOR_A_KEPT_WORKER = 2**22
_GROUPS_IN_A_CHUNK = 12
# How far the workers may run ahead of the reader, and so how much memory they use at once.
_CHUNKS_AHEAD, _ELEMENTS_AHEAD = 8, 2**24

# Cases that share one answer.
Group = list[Case]
Derived = list[Expected | None]


class Workers:
    """The processes that run references. Safe to share between threads."""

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

    def begin(self, exercise: Exercise, questions: Sequence[Case]) -> Future[Derived]:
        return self._pool.submit(lambda: self.asked(exercise, questions)())

    def asked(self, exercise: Exercise, questions: Sequence[Case]) -> Callable[[], Derived]:
        """Returns what waits for the reply."""
        try:
            pid, channel = self._idle.pop()
        except IndexError:
            pid, channel = self.launcher.start(Order(service=reference_service.__name__))
        reference_service.send(
            channel, (exercise.oracle.reference_with_detours, exercise.file, exercise.oracle.is_proven, questions)
        )

        def reply() -> Derived:
            try:
                derived = reference_service.receive(channel)
            except (EOFError, ConnectionError):
                channel.close()
                largest = max(questions, key=lambda case: case.elements).sizes_text
                raise FoldspecError(f"the reference did not finish at {largest}; memory may have run out") from None
            # A worker keeps the memory that it has used, so one that has used much is not kept.
            if questions[0].elements > _MOST_FOR_A_KEPT_WORKER:
                channel.close()
                self.launcher.end(pid)
            else:
                self._idle.append((pid, channel))
            if isinstance(derived, FoldspecError):
                raise derived
            return cast(Derived, derived)

        return reply


@dataclass(frozen=True)
class Answers:
    """One exercise's trials."""

    workers: Workers
    exercise: Exercise

    def trial(self, case: Case) -> Trial | None:
        """None if the case is too ill-conditioned to say anything."""
        question = question_for(case)
        reply = self.workers.asked(self.exercise, [question])
        exact = exact_values(self.exercise.oracle, question)
        (derived,) = reply()
        return trials_from(self.exercise.spec, [case], derived, exact)[0] if derived else None

    def trials(self, cases: Iterable[Case], *, keep: bool = True) -> "Trials":
        return Trials(self, cases, keep)


class Trials:
    """Made as they are first read. Unless they are to be kept, they can be read only once.

    One that says nothing in float32 is used in float64.
    """

    def __init__(self, answers: Answers, cases: Iterable[Case], keep: bool) -> None:
        self._answers, self._keep, self._lock = answers, keep, threading.Lock()
        self._begin, self._exact = (
            partial(answers.workers.begin, answers.exercise),
            partial(exact_values, answers.exercise.oracle),
        )
        self._chunks = list(_chunks(cases))
        self._questions = [[question_for(group[0]) for group in chunk] for chunk in self._chunks]
        self._begun: list[Future[Derived]] = []
        self._made: list[list[Trial]] = []

    def __iter__(self) -> Iterator[Trial]:
        for position in range(len(self._chunks)):
            with self._lock:
                while position >= len(self._made):
                    self._make_more()
            yield from self._made[position]
            if not self._keep:
                self._made[position], self._begun[position] = [], Future()

    def begin_all(self) -> "Trials":
        """For trials that will be read to the end, so that the workers are never idle."""
        with self._lock:
            self._begun += map(self._begin, self._questions[len(self._begun) :])
        return self

    def _make_more(self) -> None:
        first = len(self._made)
        ahead = range(first, min(first + _CHUNKS_AHEAD, len(self._chunks)))
        elements = 0
        for position in ahead:
            elements += sum(question.elements for question in self._questions[position])
            if position == len(self._begun) and (position == first or elements <= _ELEMENTS_AHEAD):
                self._begun.append(self._begin(self._questions[position]))
        # While the workers are busy, or torch is still loading, the exact oracle goes on to further chunks.
        exact = [list(map(self._exact, self._questions[first]))]
        last = min(len(self._begun), ahead.stop) if self._questions[first][0].is_small else first
        while not self._begun[first].done() and first + len(exact) < last:
            exact.append(list(map(self._exact, self._questions[first + len(exact)])))
        for position, values in enumerate(exact, start=first):
            made: list[Trial] = []
            for group, derived, own in zip(self._chunks[position], self._begun[position].result(), values, strict=True):
                made += (
                    trials_from(self._answers.exercise.spec, group, derived, own)
                    if derived
                    else self._in_float64(group)
                )
            self._made.append(made)

    def _in_float64(self, group: Group) -> list[Trial]:
        again = (self._answers.trial(promoted(case)) for case in group if case.float_names and case.dtype == "float32")
        return [trial for trial in again if trial]


def _chunks(cases: Iterable[Case]) -> Iterator[list[Group]]:
    """A large case goes alone."""

    def question(case: Case) -> object:
        return id(case.arrays), id(case.cotangents), case.options, case.is_small or case

    for is_small, run in groupby(list(cases), lambda case: case.is_small):
        groups = [list(group) for _, group in groupby(run, question)]
        size = _GROUPS_IN_A_CHUNK if is_small else 1
        yield from (groups[start : start + size] for start in range(0, len(groups), size))
