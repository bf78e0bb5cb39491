"""Starting a run of `fuzz`."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from foldspec.errors import FoldspecError
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy

if TYPE_CHECKING:
    from foldspec.fuzzing.campaign import Campaign


@contextmanager
def campaign(
    policy: Policy, seed: int | None, seconds: float, exhaustive: bool, waived: Collection[str]
) -> Iterator["Campaign"]:
    if seed is not None and seed < 0:
        raise FoldspecError("the seed must not be negative")
    with Launcher(policy) as launcher:
        # Imported here, while the template imports torch on another core.
        from foldspec import registry
        from foldspec.fuzzing.campaign import Campaign
        from foldspec.fuzzing.plan import Plan
        from foldspec.judging.examination import check_waivers

        check_waivers(waived, registry.specs())
        with Plan(secrets.randbelow(10**9) if seed is None else seed) as plan:
            yield Campaign(launcher, plan, seconds, exhaustive, waived, retry=seed is None)
