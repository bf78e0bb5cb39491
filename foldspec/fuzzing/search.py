"""The order in which one run of `fuzz` tries its cases. It ends with the first step that shows a failure."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile

from foldspec.definition.case import Case
from foldspec.definition.cost import LARGE, STANDARD, cost, cost_at
from foldspec.definition.memory import Memory
from foldspec.definition.signature import Sizes
from foldspec.fuzzing.feedback import Feedback
from foldspec.generation.space import DTYPE
from foldspec.generation.stages import INTERPRETED
from foldspec.generation.user_sizes import BYTES_PER_ELEMENT, cases_at
from foldspec.judging.answers import Trials
from foldspec.judging.examination import INTERPRETER, Attempt, Examination
from foldspec.judging.plan import Plan
from foldspec.judging.properties import Properties
from foldspec.judging.trial import Trial
from foldspec.mistakes.survivors import against_mutants
from foldspec.suites.sampling import sample

# In units of work.
_AROUND_NUMBERS, _PAST_NUMBERS, _SIZE_GUARDED, _RARE, _BRANCHES, _ANYWHERE = 160, 300, 420, 90, 50, 80
_FIRST_LARGER, _AT_A_TIME = 2**20, 60
_INTERPRETED_SECONDS, _FEW = 35, 2

Step = Callable[[], Iterable[Case]]


class Search:
    def __init__(self, plan: Plan, examination: Examination) -> None:
        self._plan, self._examination, self._cases = plan, examination, plan.cases
        self._most = plan.answers.workers.memory.for_an_extra_case
        self._feedback = Feedback(self._cases.space, self._cases.rng("feedback"), examination, self._most)
        self.properties = Properties(examination, plan.answers)
        self.notes: list[str] = []
        self.unused = Counter[str]()

    def standard(self) -> None:
        plan = self._plan
        self._run_whole(plan.first())
        if not self._examination.failed and self._examination.is_interpreted:
            self._interpreted()
            return
        if not self._examination.failed:
            # The large ones are begun now, so that the workers are never idle.
            small, large = plan.small(), plan.large(at_once=True)
            self._run_whole(small)
            self._run("large", large)
        if not self._examination.failed:
            self._run_whole(plan.once("mutants", lambda: against_mutants(plan.answers, plan.first(), self._cases)))

    def extra(self) -> None:
        feedback = self._feedback
        self._run_steps(
            partial(feedback.around_numbers, _AROUND_NUMBERS), partial(feedback.past_numbers, _PAST_NUMBERS)
        )
        if feedback.suspects_sizes:
            self._long()
        self._run_steps(*self._by_branches(), *self._by_branches()[::2])
        self._run_steps(*(partial(self._whole, sizes) for sizes in self._cases.space.generator.sizes))
        if not self._examination.failed and (number := feedback.unreached):
            self._note_memory(f"No tensor passed {number:,} elements, a number in its code", 2 * number)

    def at_own_sizes(self, sizes: Sizes) -> None:
        examination, session = self._examination, self._examination.session
        examination.renew_time()
        for case in cases_at(self._cases.space, self._cases.rng("own sizes"), sizes):
            session.more_memory = BYTES_PER_ELEMENT * case.elements
            session.restart()
            self._run("own sizes", self._plan.answers.trials([case], keep=False))
            if examination.failed or any(case in cases for cases in examination.unfit.values()):
                break

    def exhaustive(self) -> None:
        statement, trials = self._plan.exhaustive()
        self._afresh()
        self._run("exhaustive", trials)
        self.notes += [] if self._examination.failed else [f"Enumerated {statement}."]

    def until(self, deadline: float) -> None:
        if time.monotonic() < deadline:
            self._long()
        for step in takewhile(
            lambda _: not self._examination.failed and time.monotonic() < deadline, self._rounds(deadline)
        ):
            self._afresh()
            self._run_steps(step)

    def _rounds(self, deadline: float) -> Iterator[Step]:
        feedback, elements, seconds = self._feedback, _FIRST_LARGER, 0.0
        while True:
            yield partial(feedback.anywhere, _ANYWHERE)
            yield from self._by_branches()
            yield partial(feedback.around_numbers, _BRANCHES)
            started = time.monotonic()
            # The next case is twice as large, and is begun only if it should end in time.
            if started + 3 * seconds < deadline:
                yield partial(feedback.at_about, elements)
                elements, seconds = 2 * elements, time.monotonic() - started

    def _interpreted(self) -> None:
        """A few small cases of every kind, as far as the time goes."""
        examination, pool = self._examination, list(self._plan.small())
        chosen = sample(pool, self._cases.rng("interpreted"))
        left = [*self._plan.answers.trials(self._cases.of(INTERPRETED)), *(x for x in pool if x in chosen)]
        while left and not examination.failed and examination.session.seconds < _INTERPRETED_SECONDS:
            self._run_whole([left.pop(0) for _ in left[:_FEW]])
        unjudged = [trial.case for trial in pool if trial in left or trial not in chosen]
        examination.unfit.setdefault(INTERPRETER, []).extend([*unjudged, *self._cases.large])

    def _by_branches(self) -> list[Step]:
        behind, into = self._feedback.behind_branches, partial(self._feedback.into_branches, _BRANCHES)
        return [partial(behind, _SIZE_GUARDED, guarded=True), into, into, partial(behind, _RARE, guarded=False), into]

    def _whole(self, sizes: Sizes) -> list[Case]:
        """Of the author's sizes, those that are too large for a standard case."""
        space = self._cases.space
        if space.fits(whole := space.with_tied(sizes, space.shortest), STANDARD, space.cheapest[DTYPE]):
            return []
        if (needed := cost_at(space.signature, whole)) > self._most:
            text = " ".join(f"{axis}={size}" for axis, size in sizes.items())
            self._note_memory(f"Each axis of {text} was reached, but not all at once", needed)
            return []
        self._examination.session.more_memory = BYTES_PER_ELEMENT * needed
        self._afresh()
        return [space.case(self._cases.rng("whole"), {**space.baseline, **space.shortest, **space.cheapest}, sizes)]

    def _note_memory(self, what: str, needed: int) -> None:
        memory = Memory.needed_for(needed)
        self.notes.append(f"{what}{f'; --memory {memory} would allow that' if memory else ''}.")

    def _afresh(self) -> None:
        """A process's CPU time is limited, and a search's is not."""
        self._examination.session.restart()
        self._examination.renew_time()

    def _run_whole(self, trials: Iterable[Trial]) -> None:
        """To the end, since diagnosis goes by where a solution fails and where it does not."""
        attempts: list[Attempt] = []
        self._examination.run("small", trials, watch=attempts.append)
        self.unused += trials.unused if isinstance(trials, Trials) else Counter()
        # Relations make calls of their own, which must not come between those of a sequence.
        for attempt in attempts:
            self._watch(attempt)

    def _long(self) -> None:
        if not self._examination.failed and "long" not in self._examination.counts:
            self._run("long", self._plan.long())

    def _run_steps(self, *steps: Step) -> None:
        """A few cases at a time, since large ones take memory and a failure makes the rest needless."""
        for cases in (iter(step()) for step in steps if not self._examination.failed):
            while not self._examination.failed and (few := list(_up_to_a_large_one(cases))):
                self._run("aimed", self._plan.answers.trials(few, keep=False, are_extra=True), are_extra=True)

    def _run(self, kind: str, trials: Iterable[Trial], *, are_extra: bool = False) -> None:
        if not self._examination.failed:
            until_failure = takewhile(lambda _: not self._examination.failed, trials)
            self._examination.run(kind, until_failure, are_extra=are_extra, keep_passes=False, watch=self._watch)
            self.unused += trials.unused if isinstance(trials, Trials) and not are_extra else Counter()

    def _watch(self, attempt: Attempt) -> None:
        self._feedback.learn(attempt)
        self.properties.check(attempt)


def _up_to_a_large_one(cases: Iterator[Case]) -> Iterator[Case]:
    for case in islice(cases, _AT_A_TIME):
        yield case
        if cost(case) > LARGE:
            return
