"""One run of `fuzz`: for each solution, search and then explain."""

import threading
import time
from dataclasses import replace

from foldspec.authoring import registry
from foldspec.authoring.refusing import with_a_small_case
from foldspec.definition.layout import laid_out
from foldspec.definition.scope import Scope
from foldspec.fuzzing.saved import SavedFailures
from foldspec.fuzzing.search import Search
from foldspec.fuzzing.settings import Settings
from foldspec.generation.user_sizes import check_sizes, parse_sizes
from foldspec.judging.answers import Answers
from foldspec.judging.causes import root_causes
from foldspec.judging.compiled import run_compiled
from foldspec.judging.examination import Examination, check_waivers, waivers_for
from foldspec.judging.plan import Plan
from foldspec.judging.shrinking import shrink_all
from foldspec.judging.workers import Workers
from foldspec.mistakes.conditions import Conditions
from foldspec.mistakes.diagnosis import diagnose
from foldspec.mistakes.variants import VariantRunner, variants_of
from foldspec.reporting.assembling import explain, report_of
from foldspec.reporting.evidence import failure_of
from foldspec.reporting.report import Report
from foldspec.runner.protocol import Session
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import has_a_gpu
from foldspec.support.turns import Turns


class Campaign:
    """`specs` are the exercises that a candidate may solve, as it sees them. Safe to share between threads."""

    def __init__(self, workers: Workers, settings: Settings, seed: int, *, is_for_one: bool) -> None:
        self.workers, self.settings, self.seed, self.turns = workers, settings, seed, Turns()
        self._asked = registry.exercise(settings.exercise) if settings.exercise else None
        self._scope = Scope.parse(settings.dtypes, settings.only, settings.device)
        wholes = [self._asked.spec] if self._asked else registry.specs()
        # If none has the outputs that are asked for, the first says so.
        specs = [self._scope.spec(each) for each in [*filter(self._scope.fits, wholes)] or wholes]
        movable = [spec for spec in specs if spec.signature.dicts] or specs
        self.specs = {spec.name: spec for spec in specs}
        self.specs |= {
            x.name: replace(x, signature=laid_out(x.signature, settings.layout)) for x in movable if settings.layout
        }
        check_waivers(settings.waived, wholes if self._asked and self._asked.file else registry.specs())
        free_axes = (axis for spec in specs for axis in spec.signature.free_axes)
        self.sizes = {} if settings.size is None else parse_sizes(settings.size, free_axes)
        self._plans, self._lock, self._is_for_one = dict[str, Plan](), threading.Lock(), is_for_one

    def plan(self, exercise: str) -> Plan:
        with self._lock:
            if exercise not in self._plans:
                answers = Answers(self.workers, self._scope.exercise(self._asked or registry.exercise(exercise)))
                self._plans[exercise] = Plan(answers, self.seed, is_for_one=self._is_for_one)
            return self._plans[exercise]

    def check(self, name: str, exercise: str, session: Session, saved: SavedFailures | None) -> Report:
        with with_a_small_case(self.plan(exercise).exercise):
            return self._checked(name, exercise, session, saved)

    def _checked(self, name: str, exercise: str, session: Session, saved: SavedFailures | None) -> Report:
        settings, spec, plan = self.settings, self.specs[exercise], self.plan(exercise)
        sizes = check_sizes(plan.cases.space, self.sizes) if self.sizes else {}
        examination = Examination(spec, session, waivers_for(spec, settings.waived))
        deadline, search = time.monotonic() + settings.seconds, Search(plan, examination)
        if saved and settings.seed is None:
            examination.run("earlier failures", plan.answers.trials(saved.cases()))
            # A pass must not depend on what was saved, or its seed would not replay it.
            if examination.sizes_judged and not examination.failed:
                session.restart()
        search.standard()
        if not examination.failed and not examination.is_interpreted:
            search.extra()
        search.notes += run_compiled(examination, plan.first())
        if sizes and not examination.failed:
            search.at_own_sizes(sizes)
        if settings.exhaustive and not examination.failed:
            search.exhaustive()
        if settings.seconds:
            search.until(deadline)

        if not examination.failed and not examination.sizes_judged and not examination.is_incomplete:
            raise FoldspecError(f"no case of {exercise} could be judged in {' or '.join(spec.signature.float_dtypes)}")
        if examination.failed:
            report = self._explain(name, plan.answers, examination, saved)
            if broken := search.properties.broken:
                report.observations.append(f"These invariants do not hold: {'; '.join(broken)}.")
        else:
            report = report_of(examination, name, [])
            report.unused = dict(search.unused)
            report.never_ran = session.trace.never_ran() if session.trace and not examination.is_interpreted else []
            report.notes += [*search.properties.summary(), *search.notes]
            if not examination.is_on_a_gpu and has_a_gpu():
                report.notes.append("This machine has a GPU, which went unused. `--device cuda --no-sandbox` uses it.")
        if strays := self.sizes.keys() - sizes.keys():
            report.notes.append(f"This exercise has no axis {' or '.join(sorted(strays))}, so that size was not used.")
        report.seed = self.seed
        return report

    def _explain(self, name: str, answers: Answers, examination: Examination, saved: SavedFailures | None) -> Report:
        exercise, causes = (
            answers.exercise,
            shrink_all(answers, examination, root_causes(examination, examination.attempts)),
        )
        failures = [failure_of(examination.spec, cause) for cause in causes]
        report = report_of(examination, name, failures)
        explanation = diagnose(
            examination,
            [cause.clause for cause in causes],
            variants_of(exercise.oracle.reference, exercise.oracle.mistakes),
            VariantRunner(self.workers.launcher, exercise.spec.signature, exercise.file),
            Conditions(answers, examination, [cause.attempt for cause in causes]),
            self.plan(exercise.name).once("diagnosis", dict),
        )
        explain(report, explanation, self.settings.hints)
        try:
            for cause, failure in zip(causes, failures, strict=True):
                if saved and not cause.violation.needs_many_cases:
                    saved.save(
                        cause,
                        failure,
                        examination.waived,
                        self.settings.layout if examination.spec.signature.dicts else (),
                    )
        except FoldspecError as error:
            report.notes.append(f"The failure was not saved: {error}.")
        return report
