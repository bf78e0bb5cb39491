"""The points of the clauses that a solution is shown to keep. docs/grading.md gives the rule."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from foldspec.definition import general
from foldspec.definition.spec import Clause
from foldspec.judging.examination import Attempt, Examination

# A result counts once so many cases show it right in a way that no constant could be.
_ENOUGH = 3
# A clause gets its whole points if this share of its cases gave results, and else less in proportion.
_ANSWERED = 0.5


def points_of(examination: Examination, blamed: Collection[str]) -> dict[str, tuple[float, float]]:
    """For each clause that counts: the points earned, and the points that it has. `blamed` are the root causes."""
    spec = examination.spec
    clauses = [each for each in spec.clauses if each.points and each.id not in examination.waived]
    if not examination.failed or examination.is_cut_short:
        return {each.id: (0 if examination.failed else each.points, each.points) for each in clauses}
    attempts = [each for each in examination.attempts if not _is_explained(examination, each, blamed)]
    broken = {*blamed, *(violation.clause for each in attempts for violation in each.violations)}
    # The public cases' answers are known, and so show nothing.
    private = [each for each in attempts if each.trial.private and each.trial.is_small]
    computed, governed = _computed_results(private)

    def share(clause: Clause) -> float:
        if clause.id in broken or clause.within in broken:
            return 0
        if clause.id in general.ALL:
            counts = 2 * len(computed & spec.signature.output.keys()) >= len(spec.signature.outputs)
        else:
            counts = not computed.isdisjoint(governed[clause.within or clause.id] or spec.signature.output)
        its_own = [each for each in private if clause.id in each.trial.clauses] or private
        answered = sum(not each.violation_of(general.RETURNS) for each in its_own) / max(len(its_own), 1)
        return min(answered / _ANSWERED, 1) if counts else 0

    return {each.id: (round(share(each) * each.points, 2), each.points) for each in clauses}


def score_of(points: dict[str, tuple[float, float]], passed: bool) -> float:
    possible = sum(has for _, has in points.values())
    return (
        round(sum(earned for earned, _ in points.values()) / possible, 4) if possible and not passed else float(passed)
    )


def _is_explained(examination: Examination, attempt: Attempt, blamed: Collection[str]) -> bool:
    """Whether a fault in the manner of calling, which has its own clause, accounts for whatever went wrong."""
    trial, case = attempt.trial, attempt.trial.case
    has_company = case.company or attempt in examination.failed_at_known_sizes
    meets = {general.STRIDED: case.strided_inputs, general.DEFAULTS: case.left_out, general.STATELESS: has_company}
    return any(meets.get(clause) or trial.presumes(clause) for clause in blamed)


def _computed_results(attempts: Sequence[Attempt]) -> tuple[set[str], dict[str, set[str]]]:
    """The results of which the solution gets varying elements right, and the results that each clause governs."""
    governed, varied, scalars = defaultdict[str, set[str]](set), Counter[str](), defaultdict[str, set[float]](set)
    for attempt in attempts:
        expected, results, shown = attempt.trial.expected, attempt.outcome.results, set[str]()
        for region in attempt.trial.regions():
            name = region.result
            governed[region.clause].add(name)
            if varied[name] >= _ENOUGH or name not in results or name in expected.sketches:
                continue
            inside = np.broadcast_to(region.where, results[name].shape)
            if inside.any() and expected.accepts(name, results[name])[inside].all():
                own, tolerance = results[name][inside], np.max(expected.tolerances.get(name, 0))
                if not results[name].ndim:
                    scalars[name].add(float(own[0]))
                elif float(own.max()) > float(own.min()) + 2 * tolerance:
                    shown.add(name)
        varied.update(shown)
    computed = {name for name, count in varied.items() if count >= _ENOUGH}
    return computed | {name for name, values in scalars.items() if len(values) >= _ENOUGH}, governed
