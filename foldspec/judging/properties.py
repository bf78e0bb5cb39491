"""The specification's invariants and relations, checked on a candidate's own results."""

from collections import Counter
from dataclasses import replace

import numpy as np

from foldspec.definition.case import Case, Expected
from foldspec.definition.spec import Relation
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import wrong_results
from foldspec.judging.examination import Attempt, Examination
from foldspec.support.errors import FoldspecError

# How often each is applied.
_INVARIANT_CASES = {"small": 100, "large": 4}
_RELATION_CASES = {"small": 8, "large": 2}


class Properties:
    """They explain a failure; only the oracle can decide on one. If they disagree with it, one of the two is wrong."""

    def __init__(self, examination: Examination, answers: Answers) -> None:
        self._examination, self._answers, self._spec = examination, answers, examination.spec
        self._applied = Counter[tuple[str, str]]()
        self.broken: list[str] = []

    def check(self, attempt: Attempt) -> None:
        case = attempt.trial.case
        if attempt.outcome.problems or case.name in self._spec.examples or attempt.trial.expected.sketches:
            return
        # An author's invariants allow for the rounding of float32 at most.
        if attempt.trial.expected.is_ambiguous or attempt.trial.expected.is_low_precision:
            return
        with np.errstate(all="ignore"):
            for invariant in self._spec.invariants:
                if attempt.violations or self._wants(invariant.statement, case, _INVARIANT_CASES):
                    self._note(invariant.statement, attempt, invariant.holds(case, attempt.outcome.results))
            for relation in self._spec.relations:
                # Relations start from results that are right, so that a break is news and the tolerances apply.
                if self._wants(relation.statement, case, _RELATION_CASES) and _is_accepted(attempt):
                    self._relate(relation, attempt)

    def summary(self) -> list[str]:
        statements = [x.statement for x in self._spec.invariants] + [x.statement for x in self._spec.relations]
        counts = {each: self._applied[each, "small"] + self._applied[each, "large"] for each in statements}
        held = [count for each, count in counts.items() if count and each not in self.broken]
        notes = [f"{len(held)} of {len(counts)} invariants held, each on {min(held)} cases or more."] if held else []
        return notes + [f"This invariant applied to no case: {each}." for each in statements if not counts[each]]

    def _wants(self, statement: str, case: Case, quota: dict[str, int]) -> bool:
        return statement not in self.broken and self._applied[statement, case.size_class] < quota[case.size_class]

    def _note(self, statement: str, attempt: Attempt, holds: bool | None) -> None:
        self._applied[statement, attempt.trial.case.size_class] += holds is not None
        if holds is not False or statement in self.broken:
            return
        if _is_accepted(attempt):
            case = attempt.trial.case
            raise FoldspecError(
                f'"{statement}" does not hold on results that the oracle accepts ({case.name or "a related case"}, '
                f"{case.sizes_text}); this is a fault in the checker, not in the solution"
            )
        self.broken.append(statement)

    def _relate(self, relation: Relation, attempt: Attempt) -> None:
        examination, trial = self._examination, attempt.trial
        prediction = relation.predict(trial.case, attempt.outcome.results, trial.expected.tolerances)
        if not prediction:
            return
        case, predicted = replace(prediction[0], name="", company=""), prediction[1]
        if not (outcome := examination.probe(case)):
            return
        if not outcome.problems and not wrong_results(predicted, outcome.results):
            self._note(relation.statement, attempt, True)
        elif (second := self._answers.trial(case)) and examination.admits(second):
            related = examination.record("related", examination.judged(second, outcome))
            if not outcome.problems:
                self._note(
                    relation.statement,
                    related,
                    not wrong_results(_widened(predicted, second.expected), outcome.results),
                )


def _is_accepted(attempt: Attempt) -> bool:
    """Whatever was waived."""
    return not attempt.violations and not wrong_results(attempt.trial.expected, attempt.outcome.results)


def _widened(predicted: Expected, second: Expected) -> Expected:
    """The second call may use the whole of its own tolerance."""
    names = predicted.values.keys() & second.tolerances.keys()
    both = {name: predicted.tolerances.get(name, 0) + second.tolerances[name] for name in names}
    return replace(predicted, tolerances={**predicted.tolerances, **both})
