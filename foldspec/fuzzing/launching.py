"""Starting a run of `fuzz`. Light to import, so that the fork server begins to import torch at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldspec.definition.memory import Memory
from foldspec.fuzzing.settings import Settings
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from foldspec.fuzzing.campaign import Campaign


@contextmanager
def campaign(policy: Policy, settings: Settings, *, is_for_one: bool = False) -> Iterator["Campaign"]:
    if settings.seed is not None and settings.seed < 0:
        raise FoldspecError("the seed must not be negative")
    memory = Memory.parse(settings.memory)
    with Launcher(replace(policy, hidden=_files_of(settings.exercise))) as launcher:
        from foldspec.fuzzing.campaign import Campaign
        from foldspec.judging.workers import Workers

        with Workers(launcher, memory) as workers:
            seed = secrets.randbelow(10**9) if settings.seed is None else settings.seed
            yield Campaign(workers, settings, seed, is_for_one=is_for_one)


def _files_of(exercise: Any) -> tuple[str, ...]:
    """The file that declares it, and what Python may have compiled of that."""
    code = getattr(getattr(exercise, "function", None), "__code__", None)
    file = Path(code.co_filename if code else str(exercise).partition("::")[0]).resolve()
    return (
        tuple(map(str, [file, *file.parent.glob(f"__pycache__/{file.stem}.*")])) if exercise and file.is_file() else ()
    )
