"""Diagnosis while grading. It uses cases that anyone can make, in a new process, so it can reveal nothing private."""

import threading
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from foldspec.authoring import registry
from foldspec.definition.mistake import Explanation
from foldspec.definition.scope import Scope
from foldspec.judging.answers import Answers
from foldspec.judging.causes import root_causes
from foldspec.judging.examination import Examination
from foldspec.judging.workers import Workers
from foldspec.mistakes.variants import Variant, VariantRunner, variants_of
from foldspec.suites.own_exercise import stored_mistakes
from foldspec.suites.storage import PROBE_SEED, Suite
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from foldspec.judging.plan import Plan
    from foldspec.mistakes.conditions import Conditions
    from foldspec.mistakes.matching import Memory

_ORDINARY_SIZE = 12
_FIRST_PROBES = 100


class Adviser:
    """It makes its cases from the `exercise`. Without that, it has only those in the suite, and can change none."""

    def __init__(self, workers: Workers, suite: Suite, exercise: registry.Named | None) -> None:
        self._workers, self._suite, self._exercise, self._lock = workers, suite, exercise, threading.Lock()
        self._memory: Memory = {}

    @cached_property
    def _plan(self) -> "Plan | None":
        """Not made before some submission fails, since it takes a while."""
        from foldspec.judging.plan import Plan

        if not self._exercise:
            return None
        exercise = Scope.of(self._suite.signature).exercise(registry.exercise(self._exercise))
        return Plan(Answers(self._workers, exercise), PROBE_SEED)

    @cached_property
    def _variants(self) -> list[Variant]:
        if plan := self._plan:
            return variants_of(plan.exercise.oracle.reference, plan.exercise.oracle.mistakes)
        return variants_of(self._suite.manifest["own"]["reference"], stored_mistakes(self._suite.manifest["own"]))

    def __call__(self, graded: Examination, blamed: list[str]) -> Explanation:
        from foldspec.mistakes.diagnosis import diagnose

        graded.session.restart()
        probing, stored = Examination(graded.spec, graded.session, graded.waived), self._suite.probes
        with self._lock:
            variants, plan = self._variants, self._plan
        probing.run("probes", plan.first() if plan else stored[:_FIRST_PROBES])
        if not probing.failed:
            probing.run("probes", plan.small() if plan else stored[_FIRST_PROBES:])
        runner = VariantRunner(self._workers.launcher, self._suite.signature, plan.exercise.file if plan else None)
        conditions = _conditions(plan, probing, graded) if plan else None
        return diagnose(probing, blamed, variants, runner, conditions, self._memory, graded.attempts)


def require_the_suites(suite: Suite, exercise: registry.Named) -> None:
    spec = Scope.of(suite.signature).spec(registry.spec(exercise))
    if (spec.signature, spec.clause.keys()) != (suite.signature, suite.spec.clause.keys()):
        raise FoldspecError(f"the exercise differs from the one that {suite.folder} was made of; make the suite again")


def _conditions(plan: "Plan", probing: Examination, graded: Examination) -> "Conditions":
    from foldspec.judging.shrinking import shrink_all
    from foldspec.mistakes.conditions import Conditions

    if not probing.failed and any(each.violations and not each.trial.is_small for each in graded.attempts):
        probing.run("probes", takewhile(lambda _: not probing.failed, plan.large()))
    # Only a failure that needs a size is worth shrinking here, to say which.
    failing, axes = [each.trial.case for each in probing.attempts if each.violations], plan.cases.space.axes
    needs_a_size = failing and all(max((x.sizes[axis] for axis in axes), default=0) > _ORDINARY_SIZE for x in failing)
    shrunk = shrink_all(plan.answers, probing, root_causes(probing, probing.attempts)[:1]) if needs_a_size else []
    return Conditions(plan.answers, probing, [cause.attempt for cause in shrunk])
