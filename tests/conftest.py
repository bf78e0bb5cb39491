import os
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from foldspec.runner.sandbox.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import hypothesis
import pytest

from foldspec.fuzzing.candidates import fuzz_submission
from foldspec.fuzzing.launching import campaign as start_campaign
from foldspec.fuzzing.search import Search
from foldspec.fuzzing.settings import Settings
from foldspec.generation.stages import BY_NAME, STAGES
from foldspec.grading.marking import Marker
from foldspec.judging.causes import root_causes
from foldspec.judging.examination import Examination, waivers_for
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source, read_submission
from foldspec.suites.making import SuiteOptions, write_suite
from foldspec.suites.storage import read_suite
from helpers import HEAD, SUITE, without_mistakes, write

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def campaign():
    """One confined fork server and one seeded set of cases, for every test that fuzzes."""
    with start_campaign(Policy(confined=True), Settings(seed=1)) as started:
        yield started


@cache
def _trials(plan, stage, most=None):
    return plan.answers.trials(islice(plan.cases.of(BY_NAME[stage]), most))


@pytest.fixture(scope="session")
def broken(campaign):
    """The clauses that a source is blamed for, on the first cases or on those of some stages."""

    def judge(exercise, source, *stages, waived=()):
        plan = campaign.plan(exercise)
        with ProcessSession(
            campaign.workers.launcher, from_source("a", source), [plan.exercise.spec.signature]
        ) as session:
            examination = Examination(plan.exercise.spec, session, waivers_for(plan.exercise.spec, waived))
            for trials in [_trials(plan, stage) for stage in stages] or [plan.first()]:
                examination.run("small", trials)
            return [cause.clause for cause in root_causes(examination, examination.attempts)]

    return judge


class _FewCases:
    """A plan with some stages in the place of its small cases, and with hardly any large one unless "all" are."""

    def __init__(self, plan, stages, large):
        self._plan, self._stages, self._large = plan, stages, large

    def __getattr__(self, name):
        return getattr(self._plan, name)

    def small(self):
        return [trial for stage in self._stages for trial in _trials(self._plan, stage)]

    def large(self, at_once=False):
        if self._large == "all":
            return self._plan.large()
        return _trials(self._plan, self._large) if self._large else _trials(self._plan, "nearly-regular", 2)

    def long(self):
        return _trials(self._plan, "long-ids", 2)


def _fuzz(campaign, source, name="solution.py", *, stages, large=None, extra=True, sizes=None, specs=None, **settings):
    changed = copy(campaign)
    changed.settings, changed.sizes = replace(campaign.settings, **settings), sizes or {}
    changed.specs = specs or campaign.specs
    changed.plan = lambda exercise: _FewCases(campaign.plan(exercise), stages, large)
    with nullcontext() if extra else patch.object(Search, "extra"):
        (report,) = fuzz_submission(
            changed, read_submission(source if isinstance(source, Path) else write(name, source))
        )
    return report


@pytest.fixture
def fuzz(campaign):
    return partial(_fuzz, campaign, stages=["medium"], extra=False)


@pytest.fixture(scope="session")
def marker():
    with Launcher(Policy(confined=True, torch_only=True)) as launcher:
        yield Marker(launcher, read_suite(SUITE))


@pytest.fixture(scope="session")
def small_suite(campaign, tmp_path_factory):
    """Of the head, made without trying the known mistakes, and with its labels among the activations."""
    folder, answers = tmp_path_factory.mktemp("suites") / "small", campaign.plan(HEAD).answers
    with patch.dict(STAGES, small=[BY_NAME[x] for x in ("degenerate", "calls", "near-duplicates", "medium")]):
        options = SuiteOptions(small=True, layout=["labels=activations"])
        write_suite(without_mistakes(answers), 1, folder, options, force=False)
    return folder
