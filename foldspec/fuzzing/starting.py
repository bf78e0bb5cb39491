"""Starting a run of `fuzz`."""

import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from foldspec.errors import FoldspecError
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy

if TYPE_CHECKING:
    from foldspec.fuzzing.campaign import Campaign


@contextmanager
def campaign(
    policy: Policy,
    seed: int | None = None,
    seconds: float = 0,
    exhaustive: bool = False,
    waived: Collection[str] = (),
    size: str | Mapping[str, int] | None = None,
) -> Iterator["Campaign"]:
    if seed is not None and seed < 0:
        raise FoldspecError("the seed must not be negative")
    with Launcher(policy) as launcher:
        # Imported here, while the template imports torch on another core.
        from foldspec import registry
        from foldspec.answers import Answers
        from foldspec.cases.own_sizes import parse_sizes
        from foldspec.fuzzing.campaign import Campaign
        from foldspec.fuzzing.plan import Plan
        from foldspec.judging.examination import check_waivers

        check_waivers(waived, registry.specs())
        sizes = {} if size is None else parse_sizes(size)
        with Answers(launcher) as answers:
            plan = Plan(answers, secrets.randbelow(10**9) if seed is None else seed)
            yield Campaign(plan, seconds, exhaustive, waived, sizes, retry=seed is None)
