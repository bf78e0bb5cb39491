"""Diagnosis while grading. It uses cases that anyone can make, in a new process, so it can reveal nothing private."""

import threading

from foldspec import trials
from foldspec.diagnosing.diagnosis import diagnose
from foldspec.diagnosing.scales import Memory
from foldspec.judging.examination import Examination
from foldspec.judging.trial import Trial
from foldspec.report import Report
from foldspec.runner.launcher import Launcher

# Beyond what `generate --seed` accepts, so that these are no suite's private cases.
PROBE_SEED = 2**128


class Adviser:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._lock = launcher, threading.Lock()
        self._probes: list[Trial] = []
        self._memory: Memory = {}

    def __call__(self, report: Report, graded: Examination) -> None:
        with self._lock:
            self._probes = self._probes or trials.boundary(graded.spec.name, PROBE_SEED)
        graded.session.restart()
        probing = Examination(graded.spec, graded.session, graded.waived)
        probing.run("probes", self._probes)
        diagnose(self._launcher, report, probing.attempts, memory=self._memory)
