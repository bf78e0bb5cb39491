"""The order in which one run of `fuzz` tries its cases. It ends with the first stage that shows a failure."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile

from foldspec.cases import own_sizes
from foldspec.definition.case import Case
from foldspec.definition.signature import Sizes
from foldspec.fuzzing.aims import Aims
from foldspec.judging.answers import Trials
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.plan import Plan
from foldspec.judging.properties import Properties
from foldspec.judging.trial import Trial
from foldspec.runner.trace import Trace

# In units of work, so that a seed replays exactly.
_PAST_UNREACHED, _AROUND_NUMBERS, _BRANCHES, _ANYWHERE = 300, 160, 50, 80
_GATES = 420
_FIRST_LARGER = 2**20


class Search:
    def __init__(self, plan: Plan, examination: Examination) -> None:
        self._plan, self._examination, self._cases = plan, examination, plan.cases
        self._aims = Aims(self._cases.space, self._cases.rng("aims"), examination.session.trace or Trace())
        self.properties = Properties(examination, plan.answers)
        self.notes: list[str] = []
        self.unused = Counter[str]()

    def standard(self) -> None:
        self._run_whole(self._plan.first())
        if self._examination.failed:
            return
        # The large ones are begun now, so that the workers are never idle.
        small, large = self._plan.small(), self._plan.large(at_once=True)
        self._run_whole(small)
        if not self._examination.failed:
            self._run("large", large)

    def aimed(self) -> None:
        aims, examination = self._aims, self._examination
        steps = [partial(aims.around_numbers, _AROUND_NUMBERS), partial(aims.past_unreached, _PAST_UNREACHED)]
        self._run_steps(steps)
        if aims.suspects_sizes:
            self._long()
        gates = partial(aims.behind_gates, examination, _GATES)
        branches = [partial(aims.into_branches, examination, _BRANCHES), partial(aims.near_rare_ways, _BRANCHES)]
        self._run_steps([gates, *branches, *branches, gates, *branches])
        self._run_steps(partial(self._cases.extra, costly=costly) for costly in sorted({False, aims.suspects_sizes}))

    def at_own_sizes(self, sizes: Sizes) -> None:
        examination, session = self._examination, self._examination.session
        examination.renew_time()
        for case in own_sizes.cases_at(self._cases.space, self._cases.rng("own sizes"), sizes):
            session.more_memory = own_sizes.BYTES_PER_ELEMENT * case.elements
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
        for cases in self._rounds(deadline):
            if self._examination.failed or time.monotonic() >= deadline:
                break
            self._afresh()
            self._run_cases(cases)

    def _rounds(self, deadline: float) -> Iterator[list[Case]]:
        aims, elements, seconds = self._aims, _FIRST_LARGER, 0.0
        while True:
            yield aims.anywhere(_ANYWHERE)
            yield aims.into_branches(self._examination, _BRANCHES)
            yield aims.near_rare_ways(_BRANCHES)
            yield aims.behind_gates(self._examination, _GATES)
            yield aims.around_numbers(_BRANCHES)
            started = time.monotonic()
            # The next case is twice as large, and is begun only if it should end in time.
            if started + 3 * seconds < deadline:
                yield aims.larger(elements) + aims.past_unreached(1)
                elements, seconds = 2 * elements, time.monotonic() - started

    def _afresh(self) -> None:
        """A process's CPU time is limited, and a search's is not."""
        self._examination.session.restart()
        self._examination.renew_time()

    def _run_whole(self, trials: Trials) -> None:
        """To the end, since diagnosis goes by where a solution fails and where it does not."""
        attempts: list[Attempt] = []
        self._examination.run("small", trials, watch=attempts.append)
        self.unused += trials.unused
        # Relations make calls of their own, which must not come between those of a sequence.
        for attempt in attempts:
            self._watch(attempt)

    def _long(self) -> None:
        if not self._examination.failed and "long" not in self._examination.counts:
            self._run("long", self._plan.long())
            for trials in self._plan.heavy(self._aims.heaviest_long):
                if not self._examination.failed:
                    # Each process keeps the memory that it has used, which the reference now needs.
                    self._examination.session.restart()
                    self._plan.answers.workers.end_idle()
                    self._run("long", trials)

    def _run_steps(self, steps: Iterable[Callable[[], list[Case]]]) -> None:
        for step in steps:
            if not self._examination.failed:
                self._run_cases(step())

    def _run_cases(self, cases: list[Case]) -> None:
        self._run("aimed", self._plan.answers.trials(cases, keep=False, are_extra=True))

    def _run(self, kind: str, trials: Iterable[Trial]) -> None:
        until_failure = takewhile(lambda _: not self._examination.failed, trials)
        self._examination.run(kind, until_failure, are_extra=kind == "aimed", keep_passes=False, watch=self._watch)
        if isinstance(trials, Trials) and kind != "aimed":
            self.unused += trials.unused

    def _watch(self, attempt: Attempt) -> None:
        self._aims.learn(attempt)
        self.properties.check(attempt)
