"""The process behind `trials.Draw`."""

import json
import pickle
import sys
import tempfile
from dataclasses import replace

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir

from foldspec import registry
from foldspec.spec.case import Case
from foldspec.trials import trials_of


def main() -> None:
    exercise, seed, count = json.load(sys.stdin)
    cases: list[Case] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(registry.generator(exercise).strategy())
    def collect(case: Case) -> None:
        cases.append(replace(case, name=f"random-{len(cases) + 1}-{case.dtype}"))

    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        collect()
    pickle.dump([(trial.case, trial.expected) for trial in trials_of(cases)], sys.stdout.buffer)
