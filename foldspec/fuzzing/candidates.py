"""Fuzzing a file or a function, for each exercise that it solves."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from foldspec.fuzzing.campaign import Campaign
from foldspec.fuzzing.saved import SavedFailures
from foldspec.judging.answers import ReferenceRaises
from foldspec.reporting.assembling import unloaded
from foldspec.reporting.report import Report
from foldspec.runner.inside.interface import mismatch
from foldspec.runner.protocol import Kind, Problem
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import Submission
from foldspec.runner.trace import Trace
from foldspec.support.errors import FoldspecError
from foldspec.support.turns import Turn


def fuzz_submission(campaign: Campaign, submission: Submission) -> list[Report]:
    likely: list[str | None] = [
        name for name in campaign.specs if submission.mentions(name) or len(campaign.specs) == 1
    ]
    # The oracles work while the fork server is still importing torch.
    if likely and likely[0]:
        with suppress(ReferenceRaises):
            next(iter(campaign.plan(likely[0]).first()))
    return campaign.turns.with_second_try(partial(_try, campaign, submission, likely or [None]))


def _try(
    campaign: Campaign, submission: Submission, likely: Sequence[str | None], turn: Turn
) -> tuple[list[Report], bool]:
    signatures = [spec.signature for spec in campaign.specs.values()]
    with ProcessSession(campaign.workers.launcher, submission, signatures, traced=True, turn=turn) as session:
        loaded = session.load()
        reports = [unloaded(submission.name, name, loaded.problem) for name in likely] if loaded.problem else []
        for name, flaw in loaded.defined.items():
            if flaw:
                reports.append(unloaded(submission.name, name, flaw))
            else:
                saved = SavedFailures(submission, campaign.plan(name).exercise)
                reports.append(campaign.check(submission.name, name, session, saved))
                session.restart()
                session.trace, session.more_memory = Trace(), 0
    for report in reports:
        report.notes[:0] = loaded.notes
    return reports, session.was_stopped and not all(reports)


def fuzz_function(campaign: Campaign, function: Callable[..., Any]) -> Report:
    from foldspec.runner.local import LocalSession

    name = getattr(function, "__name__", type(function).__name__)
    flaws = {each: mismatch(function, name, spec.signature) for each, spec in campaign.specs.items()}
    fitting = [name] if name in flaws else [each for each, flaw in flaws.items() if not flaw or len(flaws) == 1]
    if len(fitting) != 1:
        raise FoldspecError(
            f"cannot tell which exercise {name} solves; pass exercise= a file, or one of {', '.join(flaws)}"
        )
    if flaw := flaws[fitting[0]]:
        return unloaded(name, fitting[0], Problem(Kind.MALFORMED, flaw))
    return campaign.check(
        name, fitting[0], LocalSession(function, campaign.specs[fitting[0]].signature, traced=True), None
    )
