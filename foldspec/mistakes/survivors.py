"""A search for cases against the mutants and known mistakes that the standard cases let through."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from foldspec.definition.case import Case
from foldspec.generation.stages import SEARCHED, StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import largest_excess
from foldspec.judging.trial import Trial
from foldspec.mistakes.mutants import mutants_of
from foldspec.mistakes.strength import catches, is_wide
from foldspec.mistakes.variants import VariantRunner
from foldspec.runner.protocol import Outcome, Request

# Of the cases on which a solution differs from the reference, so many get an answer, and so many are kept.
_JUDGED, _KEPT = 12, 2
_FIRST_TRIALS = 40


def against_mutants(answers: Answers, first: Iterable[Trial], cases: StandardCases) -> list[Trial]:
    """Against those that survive the first few trials."""
    oracle = answers.exercise.oracle
    if oracle.equivalent is None:
        return []
    trials = [each for each in islice(first, _FIRST_TRIALS) if each.is_small]
    mutants = mutants_of(oracle.reference, has_gradients=any(each.case.cotangents for each in trials))
    sources = {each.source: each.source for each in mutants if each.id not in oracle.equivalent}
    survivors = [source for source, found in catches(answers, sources, trials, enough=1).items() if not found]
    return against(answers, survivors, cases)


def against(answers: Answers, sources: list[str], cases: StandardCases) -> list[Trial]:
    """Calls are cheap and answers are not, so a case gets one only where a solution differs from the reference."""
    exercise, answered, found = answers.exercise, cache(answers.trial), set[Case]()
    pool = {case: Request(case) for case in cases.of(SEARCHED) if case.is_small} if sources else {}
    with VariantRunner(answers.workers.launcher, exercise.spec.signature, exercise.file) as runner:
        right = list(runner.run_all(exercise.oracle.reference, list(pool.values())))

        def catching(source: str) -> Iterator[Case]:
            outcomes = zip(pool, right, list(runner.run_all(source, list(pool.values()))), strict=False)
            differing = [(case, own) for case, given, own in outcomes if _differ(given, own)]
            for case, outcome in sorted(differing, key=lambda each: each[0] not in found)[:_JUDGED]:
                if (trial := answered(case)) and is_wide(trial, largest_excess(trial, outcome)):
                    yield case

        for source in sources:
            found.update(islice(catching(source), _KEPT))
    return [trial for case in pool if case in found and (trial := answered(case))]


def _differ(right: Outcome, own: Outcome) -> bool:
    if right.problems or own.problems:
        return not right.problems
    return not all(np.allclose(own.results[name], each, 1e-3, 1e-30) for name, each in right.results.items())
