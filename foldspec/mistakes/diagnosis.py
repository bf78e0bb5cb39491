"""Naming the mistakes behind a failed examination or, failing that, saying where and when it goes wrong."""

from collections.abc import Sequence
from contextlib import suppress

from foldspec.definition import general
from foldspec.definition.mistake import Explanation
from foldspec.judging.examination import Attempt, Examination
from foldspec.mistakes.conditions import Conditions, first_wrong
from foldspec.mistakes.matching import Matcher, Memory
from foldspec.mistakes.search import MistakeSearch
from foldspec.mistakes.variants import DoesNotLoad, Variant, VariantRunner
from foldspec.runner.protocol import Kind

# The variants are run on the earliest attempts, which are the plainest, and on the earliest failures after those.
_EARLIEST, _LATER_FAILURES = 90, 20


def diagnose(
    examination: Examination,
    blamed: Sequence[str],
    variants: Sequence[Variant],
    runner: VariantRunner,
    conditions: Conditions | None,
    memory: Memory | None = None,
    graded: Sequence[Attempt] = (),
) -> Explanation:
    """`blamed` are the root causes. Without `conditions`, no new case is made.

    What is observed must hold of the `graded` attempts too.
    """
    everything, found = examination.attempts, Explanation()
    if not any(each.violations and each.trial.case.autograd != "compiled" for each in everything):
        return found
    attempts = everything[:_EARLIEST] + [each for each in everything[_EARLIEST:] if each.violations][:_LATER_FAILURES]
    # A run that a crash or a hang cut short is too little to go by, and so is one in which every call raises.
    if variants and not examination.is_cut_short and not all(each.outcome.had(Kind.RAISED) for each in attempts):
        with runner, suppress(DoesNotLoad):
            broken = {violation.clause for attempt in attempts for violation in attempt.violations}
            search = MistakeSearch(
                Matcher(runner, attempts, {} if memory is None else memory), variants, blamed, broken
            )
            found.mistakes = search.mistakes()
    if not found.mistakes:
        found.observations += first_wrong([*everything, *graded])
    if (
        conditions
        and general.STATELESS not in blamed
        and not any(each.outcome.had(Kind.TIMED_OUT) for each in everything)
    ):
        found.observations += conditions.needs()
        found.observations += [] if found.mistakes else [*conditions.of_precision(), *conditions.traits()]
    return found
