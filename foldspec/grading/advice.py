"""Diagnosis while grading. It uses cases that anyone can make, in a new process, so it can reveal nothing private."""

import threading
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from foldspec.authoring import registry
from foldspec.definition.mistake import Explanation
from foldspec.judging.answers import Answers
from foldspec.judging.causes import root_causes
from foldspec.judging.examination import Examination
from foldspec.judging.trial import Trial
from foldspec.judging.workers import Workers
from foldspec.mistakes.variants import Variant, VariantRunner, variants_of
from foldspec.suites.own_exercise import stored_mistakes
from foldspec.suites.storage import PROBE_SEED, Suite

if TYPE_CHECKING:
    from foldspec.judging.plan import Plan
    from foldspec.mistakes.matching import Memory

_ORDINARY_SIZE = 12
_FIRST_PROBES = 100


class Adviser:
    """For a built-in exercise it makes its cases, and for any other it has only those in the suite."""

    def __init__(self, workers: Workers, suite: Suite) -> None:
        self._workers, self._suite, self._lock = workers, suite, threading.Lock()
        self._memory: Memory = {}

    @cached_property
    def _plan(self) -> "Plan":
        """Not made before some submission fails, since it takes a while."""
        from foldspec.judging.plan import Plan

        return Plan(Answers(self._workers, registry.exercise(self._suite.spec.name)), PROBE_SEED)

    @cached_property
    def _variants(self) -> list[Variant]:
        if own := self._suite.manifest.get("own"):
            return variants_of(own["reference"], stored_mistakes(own))
        return variants_of(self._plan.exercise.oracle.reference, self._plan.exercise.oracle.mistakes)

    def __call__(self, graded: Examination, blamed: list[str]) -> Explanation:
        from foldspec.judging.shrinking import shrink_all
        from foldspec.mistakes.conditions import Conditions
        from foldspec.mistakes.diagnosis import diagnose

        graded.session.restart()
        probing = Examination(graded.spec, graded.session, graded.waived)
        runner, probes = VariantRunner(self._workers.launcher, self._suite.signature), self._suite.probes
        with self._lock:
            variants = self._variants
        if self._suite.manifest.get("own"):
            _probe(probing, probes[:_FIRST_PROBES])
            _probe(probing, probes[_FIRST_PROBES:])
            return diagnose(probing, blamed, variants, runner, None, self._memory, graded.attempts)
        plan = self._plan
        _probe(probing, plan.first())
        if not probing.failed:
            _probe(probing, plan.small())
        if not probing.failed and any(each.violations and not each.trial.is_small for each in graded.attempts):
            _probe(probing, takewhile(lambda _: not probing.failed, plan.large()))
        # Only a failure that needs a size is worth shrinking here, to say which.
        failing, axes = [each.trial.case for each in probing.attempts if each.violations], plan.cases.space.axes
        needs_a_size = failing and all(max(case.sizes[axis] for axis in axes) > _ORDINARY_SIZE for case in failing)
        shrunk = shrink_all(plan.answers, probing, root_causes(probing, probing.attempts)[:1]) if needs_a_size else []
        conditions = Conditions(plan.answers, probing, [cause.attempt for cause in shrunk])
        return diagnose(probing, blamed, variants, runner, conditions, self._memory, graded.attempts)


def _probe(probing: Examination, trials: Iterable[Trial]) -> None:
    if not probing.failed:
        probing.run("probes", trials)
