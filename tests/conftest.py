import os
from copy import copy
from dataclasses import replace
from functools import cache, partial

from foldspec.runner.sandbox.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import hypothesis
import pytest

from foldspec.fuzzing.candidates import fuzz_submission
from foldspec.fuzzing.launching import campaign as start_campaign
from foldspec.fuzzing.settings import Settings
from foldspec.grading.marking import Marker
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import read_submission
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


class _FewLargeCases:
    def __init__(self, plan):
        self._plan = plan

    def __getattr__(self, name):
        return getattr(self._plan, name)

    @cache  # noqa: B019
    def large(self, at_once=False):
        return self._plan.answers.trials(self._plan.cases.large[:8])

    @cache  # noqa: B019
    def long(self):
        return self._plan.answers.trials(self._plan.cases.long[:8])


@pytest.fixture(scope="session")
def quick_campaign(campaign):
    """With only the first of the large cases and of the long ones, which most tests do not need."""
    quick = copy(campaign)
    quick.plan = cache(lambda exercise: _FewLargeCases(campaign.plan(exercise)))
    return quick


def _fuzz(campaign, source, name="solution.py", *, sizes=None, specs=None, **settings):
    changed = copy(campaign)
    changed.settings, changed.sizes = replace(campaign.settings, **settings), sizes or {}
    changed.specs = specs or campaign.specs
    (report,) = fuzz_submission(changed, read_submission(write(name, source)))
    return report


@pytest.fixture
def fuzz_in_full(campaign):
    return partial(_fuzz, campaign)


@pytest.fixture
def fuzz(quick_campaign):
    return partial(_fuzz, quick_campaign)


@pytest.fixture(scope="session")
def marker():
    with Launcher(Policy(confined=True, torch_only=True)) as launcher:
        yield Marker(launcher, read_suite(SUITE))


@pytest.fixture(scope="session")
def small_suite(campaign, tmp_path_factory):
    """Of the head, made without trying the known mistakes, and with its labels among the activations."""
    folder, answers = tmp_path_factory.mktemp("suites") / "small", campaign.plan(HEAD).answers
    write_suite(
        without_mistakes(answers), 1, folder, SuiteOptions(small=True, layout=["labels=activations"]), force=False
    )
    return folder
