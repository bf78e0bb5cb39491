"""The specification's invariants and relations, checked on a candidate's own results."""

from itertools import islice

import numpy as np

from foldspec.judging.comparison import wrong_results
from foldspec.judging.examination import Attempt, Examination
from foldspec.runner.protocol import Request
from foldspec.spec.exercise import Relation
from foldspec.trials import trial_of

_CASES_PER_RELATION = 6


def broken_properties(examination: Examination) -> list[str]:
    """The statements that do not hold. They explain a failure; only the oracle can decide on one."""
    spec, attempts = examination.spec, examination.attempts
    if any(attempt.outcome.ended_the_process for attempt in attempts):
        return []
    usable = [attempt for attempt in attempts if attempt.trial.is_small and not attempt.outcome.problems]
    # Relations start from results that are right, so that a break is news and the tolerances apply.
    right = [each for each in usable if not each.violations and each.trial.case.name not in spec.examples]
    with np.errstate(all="ignore"):
        return [
            *(
                invariant.statement
                for invariant in spec.invariants
                if not all(invariant.holds(each.trial.case, each.outcome.results) for each in usable)
            ),
            *(relation.statement for relation in spec.relations if _breaks(examination, relation, right)),
        ]


def _breaks(examination: Examination, relation: Relation, attempts: list[Attempt]) -> bool:
    predictions = (
        relation.predict(each.trial.case, each.outcome.results, each.trial.expected.tolerances) for each in attempts
    )
    for case, predicted in islice(filter(None, predictions), _CASES_PER_RELATION):
        outcome = examination.session.call(Request(case))
        if (outcome.problems or wrong_results(predicted, outcome.results)) and (trial := trial_of(case)):
            examination.run("related", [trial])
            if examination.attempts and examination.attempts[-1].trial is trial and examination.attempts[-1].violations:
                return not outcome.problems
    return False
