"""Diagnosis while grading. It uses cases that anyone can make, in a new process, so it can reveal nothing private."""

from itertools import takewhile

from foldspec.answers import Answers
from foldspec.diagnosing.diagnosis import diagnose
from foldspec.diagnosing.scales import Memory
from foldspec.fuzzing.plan import Plan
from foldspec.fuzzing.shrinking import shrink_all
from foldspec.judging.causes import root_causes
from foldspec.judging.examination import Examination
from foldspec.report import Report

# Beyond what `generate --seed` accepts, so that these are no suite's private cases.
PROBE_SEED = 2**128
_ORDINARY_SIZE = 12


class Adviser:
    def __init__(self, answers: Answers) -> None:
        self._plan = Plan(answers, PROBE_SEED)
        self._memory: Memory = {}

    def __call__(self, report: Report, graded: Examination) -> None:
        plan, exercise, shrunk = self._plan, graded.spec.name, []
        axes = plan.cases(exercise).space.generator.axes
        graded.session.restart()
        probing = Examination(graded.spec, graded.session, graded.waived)
        for stage in (plan.first, plan.small):
            if not probing.failed:
                probing.run("probes", stage(exercise))
        if not probing.failed and any(each.violations and not each.trial.is_small for each in graded.attempts):
            probing.run("probes", takewhile(lambda _: not probing.failed, plan.large(exercise)))
        # Only a failure that needs a size is worth shrinking here, to say which.
        failing = [each.trial.case for each in probing.attempts if each.violations]
        if failing and all(max(case.sizes[axis] for axis in axes) > _ORDINARY_SIZE for case in failing):
            shrunk = shrink_all(plan.answers, probing, root_causes(probing, probing.attempts)[:1])
        diagnose(plan.answers, report, probing, [finding.attempt for finding in shrunk], self._memory)
