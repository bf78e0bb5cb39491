"""Trials from the generators and the oracles: what `fuzz` and `generate` both draw on."""

import json
import os
import pickle
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import numpy as np

from foldspec import registry
from foldspec.judging.trial import Trial
from foldspec.runner import spawning
from foldspec.spec.case import Case


def trial_of(case: Case) -> Trial | None:
    """None if the case is too ill-conditioned to say anything."""
    name = case.signature.name
    expected = registry.oracle(name).expect(case)
    return Trial(registry.spec(name), case, expected) if expected else None


def trials_of(cases: Iterable[Case]) -> list[Trial]:
    """A case that says nothing in float32 is used in float64."""

    def promoted(case: Case) -> Trial | None:
        return trial_of(replace(case.with_dtype("float64"), name=f"{case.name}-promoted"))

    return [trial for case in cases if (trial := trial_of(case) or promoted(case))]


def examples(exercise: str) -> list[Trial]:
    return trials_of(replace(case, name=name) for name, case in registry.spec(exercise).examples.items())


def boundary(exercise: str, seed: int) -> list[Trial]:
    return trials_of(registry.generator(exercise).boundary(np.random.default_rng(seed)))


class Draw:
    """Random trials, made in the background by a process of their own.

    Hypothesis mixes constants from every imported module into its draws, so only there does a seed fix them.
    """

    def __init__(self, exercise: str, seed: int, count: int, batch: int = 0) -> None:
        self._exercise = exercise
        # Files and not pipes: the process never waits for us, and the seed stays out of the process list.
        self._output, self._errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile("w+") as order:
            json.dump([exercise, f"{seed}/{batch}", count], order)
            order.seek(0)
            self._process = subprocess.Popen(
                spawning.command("foldspec.drawing"),
                stdin=order,
                stdout=self._output,
                stderr=self._errors,
                env=os.environ | spawning.ONE_THREAD | {"PYTHONHASHSEED": "0"},
                start_new_session=True,
            )

    def result(self) -> list[Trial]:
        with closing(self):
            if self._process.wait():
                raise spawning.failure("could not draw random cases", self._errors)
            self._output.seek(0)
            # Our own process wrote this, and no candidate can reach the file.
            drawn = pickle.load(self._output)
        return [Trial(registry.spec(self._exercise), case, expected) for case, expected in drawn]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()
        self._errors.close()
