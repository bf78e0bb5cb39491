"""Fuzzing a file or a function, for each exercise that it solves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from foldspec import registry
from foldspec.errors import FoldspecError
from foldspec.fuzzing.campaign import Campaign
from foldspec.fuzzing.saved import SavedFailures
from foldspec.judging.examination import unloaded
from foldspec.report import Report
from foldspec.runner.interface import mismatch
from foldspec.runner.protocol import Kind, Problem
from foldspec.runner.session import ProcessSession
from foldspec.runner.trace import Trace
from foldspec.spec.exercise import Spec
from foldspec.submission import Submission


def fuzz_submission(campaign: Campaign, submission: Submission, exercise: str | None = None) -> list[Report]:
    specs = [registry.spec(exercise)] if exercise else registry.specs()
    likely = [spec.name for spec in specs if submission.mentions(spec.name)]
    # The oracles work while the template is still importing torch.
    for name in likely[:1]:
        next(iter(campaign.plan.first(name)))
    return campaign.turns.with_second_try(partial(_try, campaign, submission, specs, [*likely] or [exercise]))


def _try(
    campaign: Campaign, submission: Submission, specs: list[Spec], likely: Sequence[str | None]
) -> tuple[list[Report], bool]:
    signatures = [spec.signature for spec in specs]
    with ProcessSession(campaign.plan.answers.launcher, submission, signatures, traced=True) as session:
        loaded = session.load()
        reports = [unloaded(submission.name, name, loaded.problem) for name in likely] if loaded.problem else []
        for name, flaw in loaded.defined.items():
            if flaw:
                reports.append(unloaded(submission.name, name, flaw))
            else:
                saved = SavedFailures(submission, name)
                reports.append(campaign.check(submission.name, registry.spec(name), session, saved))
                session.restart()
                session.trace, session.more_memory = Trace(), 0
    for report in reports:
        report.notes[:0] = loaded.notes
    return reports, session.was_stopped and not all(reports)


def fuzz_function(campaign: Campaign, function: Callable[..., Any], exercise: str | None = None) -> Report:
    from foldspec.runner.local import LocalSession

    name = getattr(function, "__name__", type(function).__name__)
    exercise = exercise or (name if name in registry.EXERCISES else None)
    flaws = {
        spec.name: mismatch(function, name, spec.signature.required, list(spec.signature.defaults))
        for spec in ([registry.spec(exercise)] if exercise else registry.specs())
    }
    fitting = [exercise] if exercise else [each for each, flaw in flaws.items() if not flaw]
    if len(fitting) != 1:
        raise FoldspecError(f"cannot tell which exercise {name} solves; pass exercise= one of {', '.join(flaws)}")
    if flaw := flaws[fitting[0]]:
        return unloaded(name, fitting[0], Problem(Kind.MALFORMED, flaw))
    return campaign.check(name, registry.spec(fitting[0]), LocalSession(function, traced=True), None)
