"""Starting a run of `fuzz`. Light to import, so that the fork server begins to import torch at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from foldspec.definition.memory import Memory
from foldspec.fuzzing.settings import Settings
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy, files_of_exercise
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from foldspec.fuzzing.campaign import Campaign


@contextmanager
def campaign(policy: Policy, settings: Settings, *, is_for_one: bool = False) -> Iterator["Campaign"]:
    if settings.seed is not None and settings.seed < 0:
        raise FoldspecError("the seed must not be negative")
    memory = Memory.parse(settings.memory)
    with Launcher(replace(policy.on(settings.device), hidden=files_of_exercise(settings.exercise))) as launcher:
        from foldspec.fuzzing.campaign import Campaign
        from foldspec.judging.workers import Workers

        with Workers(launcher, memory) as workers:
            seed = secrets.randbelow(10**9) if settings.seed is None else settings.seed
            yield Campaign(workers, settings, seed, is_for_one=is_for_one)
