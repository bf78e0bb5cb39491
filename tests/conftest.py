import os
from dataclasses import replace
from functools import cache, partial

from foldspec.runner.processes import ONE_THREAD

os.environ.update(ONE_THREAD)

import hypothesis
import pytest

from foldspec.fuzzing.candidates import fuzz_submission
from foldspec.fuzzing.starting import campaign as start_campaign
from foldspec.runner.policy import Policy
from foldspec.submission import read_submission
from helpers import write

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def campaign():
    """One confined template and one seeded set of cases, for every test that fuzzes."""
    with start_campaign(Policy(confined=True), seed=1) as started:
        yield started


class _FewLargeCases:
    def __init__(self, plan):
        self._plan = plan

    def __getattr__(self, name):
        return getattr(self._plan, name)

    @cache  # noqa: B019
    def large(self, exercise):
        return self._plan.answers.trials(self._plan.cases(exercise).large[:8])


@pytest.fixture
def fuzz_in_full(campaign):
    def check(source, name="solution.py", **changes):
        (report,) = fuzz_submission(replace(campaign, **changes), read_submission(write(name, source)))
        return report

    return check


@pytest.fixture(scope="session")
def quick_plan(campaign):
    return _FewLargeCases(campaign.plan)


@pytest.fixture
def fuzz(quick_plan, fuzz_in_full):
    """With only the first of the large cases, which most tests do not need."""
    return partial(fuzz_in_full, plan=quick_plan)


@pytest.fixture(scope="session")
def answers(campaign):
    return campaign.plan.answers
