"""Trials in bulk, made ahead of their reader."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice

from foldspec.definition.case import Arrays, Case, Expected
from foldspec.definition.cost import LARGE, cost
from foldspec.definition.exercise import Exercise
from foldspec.definition.oracle import NoAnswer
from foldspec.generation.stages import redrawn
from foldspec.judging.expecting import Group, exact_values, promoted, question_for, sharing_an_answer, trials_from
from foldspec.judging.trial import Trial
from foldspec.judging.workers import Derived, Workers
from foldspec.support.errors import FoldspecError

_GROUPS_IN_A_CHUNK = 12
# How far the workers may run ahead of the reader.
_CHUNKS_AHEAD = 8


class ReferenceRaises(FoldspecError):
    def __init__(self, case: Case) -> None:
        super().__init__(f"the reference raises on a valid input at {case.sizes_text}")
        self.case = case


@dataclass(frozen=True)
class Answers:
    """One exercise's trials. `seed` draws the sketches of those that are made in bulk."""

    workers: Workers
    exercise: Exercise
    seed: int = 0

    def trial(self, case: Case, *, is_sketched: bool = False) -> Trial | None:
        """None if the case is too ill-conditioned to say anything."""
        question = question_for(case)
        reply = self.workers.asked(self.exercise, [question], self.seed if is_sketched else None)
        try:
            exact = exact_values(self.exercise.oracle, question)
        finally:
            (derived,) = reply()
        return trials_from(self.exercise.spec, [case], derived, exact)[0] if isinstance(derived, Expected) else None

    def trials(
        self, cases: Iterable[Case], *, keep: bool = True, at_once: bool = False, are_extra: bool = False
    ) -> "Trials":
        """Unless they `are_extra`, a case on which the reference raises stops the run."""
        return Trials(self, cases, keep, at_once, are_extra)


class _Chunk:
    """What a worker is asked at one time. `exact` is None until this process has run the exact oracle, or need not."""

    def __init__(self, groups: list[Group]) -> None:
        self.groups, self.questions = groups, [question_for(group[0]) for group in groups]
        self.cost = max(map(cost, self.questions))
        self.derived: Future[Derived] | None = None
        self.exact: list[Arrays] | None = None
        self.trials: list[Trial] | None = None


class Trials:
    """Made as they are first read or, `at_once`, as their cases come. Unless they are kept, they can be read only once.

    An ill-conditioned case is drawn anew or used in a wider dtype, where that helps. `unused` counts the rest so far.
    """

    def __init__(self, answers: Answers, cases: Iterable[Case], keep: bool, at_once: bool, are_extra: bool) -> None:
        self._answers, self._keep, self._lock = answers, keep, threading.Lock()
        self._chunks: list[_Chunk] = []
        self._are_extra, self.unused = are_extra, Counter[str]()
        for groups in _chunks(cases):
            self._chunks.append(_Chunk(groups))
            if at_once and self._chunks[-1].cost <= LARGE:
                # The workers can import the exact oracle of a built-in exercise alone.
                self._begin(self._chunks[-1], exactly=answers.exercise.file is None)

    def __iter__(self) -> Iterator[Trial]:
        for position, chunk in enumerate(self._chunks):
            # It is held while the reader makes the call, too.
            with self._answers.workers.for_expensive_cases if chunk.cost > LARGE else nullcontext():
                with self._lock:
                    if chunk.trials is None:
                        chunk.trials = self._made(chunk, self._chunks[position + 1 : position + _CHUNKS_AHEAD])
                        chunk.derived = chunk.exact = None
                yield from chunk.trials
            if not self._keep:
                chunk.trials = []

    def _begin(self, chunk: _Chunk, *, exactly: bool = False) -> Future[Derived]:
        if chunk.derived is None:
            answers = self._answers
            chunk.derived = answers.workers.begin(answers.exercise, chunk.questions, answers.seed, exactly=exactly)
            chunk.exact = [{}] * len(chunk.questions) if exactly else None
        return chunk.derived

    def _exact(self, chunk: _Chunk) -> list[Arrays]:
        if chunk.exact is None:
            chunk.exact = [exact_values(self._answers.exercise.oracle, each) for each in chunk.questions]
        return chunk.exact

    def _made(self, chunk: _Chunk, next_ones: list[_Chunk]) -> list[Trial]:
        reply, ahead, most = self._begin(chunk), chunk.cost, self._answers.workers.memory.for_references
        for later in next_ones:
            # Otherwise a solution and the reference could each be at their largest at once.
            if (ahead := ahead + later.cost) <= most:
                self._begin(later)
        exact = self._exact(chunk)
        # While the workers are busy, or torch is still loading, the exact oracle goes on to further chunks.
        for later in next_ones:
            if later.derived and later.questions[0].is_small and not reply.done():
                self._exact(later)
        spec, made = self._answers.exercise.spec, list[Trial]()
        for group, derived, own in zip(chunk.groups, reply.result(), exact, strict=True):
            if derived is NoAnswer.RAISES and not self._are_extra:
                raise ReferenceRaises(group[0])
            if isinstance(derived, Expected):
                made += trials_from(spec, group, derived, own)
            else:
                made += (stand_ins := list(self._stand_ins(group)))
                self.unused += Counter({derived.value: len(group) - len(stand_ins)})
        return made

    def _stand_ins(self, group: Group) -> Iterator[Trial]:
        for case in group:
            widened = map(promoted, [case] if case.dtype != case.signature.float_dtypes[0] else [])
            sketched = partial(self._answers.trial, is_sketched=True)
            trials = map(sketched, chain(redrawn(self._answers.exercise, case), widened))
            yield from islice(filter(None, trials), 1)


def _chunks(cases: Iterable[Case]) -> Iterator[list[Group]]:
    """A large question goes alone."""
    for is_small, run in groupby(cases, lambda case: case.is_small):
        groups = sharing_an_answer(run)
        while chunk := list(islice(groups, _GROUPS_IN_A_CHUNK if is_small else 1)):
            yield chunk
