"""Measuring which cases catch which solutions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from foldspec.definition.cost import cost
from foldspec.generation.stages import is_drawn
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import largest_excess
from foldspec.judging.trial import Trial
from foldspec.mistakes.mutants import Mutant
from foldspec.mistakes.variants import Variant, VariantRunner
from foldspec.support.parallel import as_finished, cores

# An error of this many tolerances is caught on any machine. In a low precision, few errors can be so many.
_WIDE_MARGIN, _WIDE_MARGIN_IF_LOW = 20, 2

Key = TypeVar("Key")
Wrong = Variant | Mutant
SomeWrong = TypeVar("SomeWrong", bound=Wrong)
# For each failed trial, the largest error as a multiple of its tolerance.
Catches = dict[Trial, float]


def catches(
    answers: Answers, sources: Mapping[Key, str], trials: list[Trial], *, enough: int | None = None
) -> dict[Key, Catches]:
    """Each source goes through the trials in order, until `enough` of them have caught it by a wide margin."""

    def measure(keys: list[Key]) -> dict[Key, Catches]:
        with VariantRunner(answers.workers.launcher, answers.exercise.spec.signature, answers.exercise.file) as runner:
            return {key: dict(_failures(runner, sources[key], trials, enough)) for key in keys}

    jobs, found = (
        answers.workers.memory.jobs(min(cores(), 4), max((cost(x.case) for x in trials), default=0)),
        dict[Key, Catches](),
    )
    for _, _, share in as_finished(measure, [list(sources)[job::jobs] for job in range(jobs)], jobs):
        found |= share
    return {key: found[key] for key in sources}


def measured(answers: Answers, wrong: Sequence[SomeWrong], trials: list[Trial]) -> dict[SomeWrong, Catches]:
    """A mistake's first form is tried on each trial, for the audit; the rest, only while they are in doubt."""
    typical = {each: each.source for each in wrong if _is_typical(each)}
    others = {each: each.source for each in wrong if not _is_typical(each)}
    return catches(answers, typical, trials) | catches(answers, others, trials, enough=2)


def weakly_caught(caught: Mapping[SomeWrong, Catches]) -> dict[SomeWrong, str]:
    """With their sources."""
    return {x: x.source for x, found in caught.items() if len(wide(found)) < 2 or lacks_a_drawn_catch(x, found)}


def lacks_a_drawn_catch(wrong: Wrong, caught: Catches) -> bool:
    return _is_typical(wrong) and not any(is_drawn(trial.case) for trial in caught)


def _is_typical(wrong: Wrong) -> bool:
    return isinstance(wrong, Variant) and wrong.is_typical


def is_wide(trial: Trial, excess: float) -> bool:
    return excess >= (_WIDE_MARGIN_IF_LOW if trial.expected.is_low_precision else _WIDE_MARGIN)


def wide(caught: Catches) -> list[Trial]:
    return [trial for trial, excess in caught.items() if is_wide(trial, excess)]


def _failures(
    runner: VariantRunner, source: str, trials: list[Trial], enough: int | None
) -> Iterator[tuple[Trial, float]]:
    widely = 0
    for trial, outcome in zip(trials, runner.run_afresh(source, trials), strict=True):
        if excess := largest_excess(trial, outcome):
            yield trial, excess
            widely += is_wide(trial, excess)
            if widely == enough or outcome.ended_the_process:
                return
