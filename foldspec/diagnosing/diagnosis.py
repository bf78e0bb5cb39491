"""Adding a diagnosis to a report."""

from collections.abc import Sequence

from foldspec.answers import Answers
from foldspec.diagnosing.conditions import Conditions, first_wrong
from foldspec.diagnosing.laboratory import Laboratory
from foldspec.diagnosing.scales import Memory, Scales
from foldspec.diagnosing.search import Search
from foldspec.judging.examination import Attempt, Examination
from foldspec.oracles.catalogue import Mistake
from foldspec.report import Diagnosis, Report
from foldspec.runner.protocol import Kind
from foldspec.spec import general

# The suspects are run on the earliest attempts, and on the earliest failures after those.
_EARLIEST, _LATER_FAILURES = 90, 20


def diagnose(
    answers: Answers,
    report: Report,
    examination: Examination,
    shrunk: Sequence[Attempt] = (),
    memory: Memory | None = None,
) -> None:
    """Names the mistakes behind the failed attempts or, failing that, says where and when they go wrong."""
    if not any(each.violations and each.trial.case.autograd != "compiled" for each in examination.attempts):
        return
    spec, clauses, everything = examination.spec, [failure.clause for failure in report.failures], examination.attempts
    attempts = everything[:_EARLIEST] + [each for each in everything[_EARLIEST:] if each.violations][:_LATER_FAILURES]
    mistakes, is_whole_story = tuple[Mistake, ...](), False
    # A run that a crash or a hang cut short is too little to go by.
    if not any(attempt.outcome.ended_the_process for attempt in everything):
        with Laboratory(answers.launcher, spec.name) as laboratory:
            echoes = {violation.clause for attempt in attempts for violation in attempt.violations}
            search = Search(Scales(laboratory, attempts, {} if memory is None else memory), clauses, echoes)
            mistakes = search.mistakes()
            is_whole_story = bool(mistakes) and not search.of_one_branch
    if not is_whole_story:
        report.observations += first_wrong(everything)
    if general.STATELESS not in clauses and not any(each.outcome.had(Kind.TIMED_OUT) for each in everything):
        conditions = Conditions(answers, examination, shrunk)
        report.observations += [*conditions.needs(), *([] if is_whole_story else conditions.traits())]
    if not mistakes:
        return
    first, *others = (Diagnosis(mistake.id, mistake.advice, clause=mistake.clause) for mistake in mistakes)
    report.diagnosis, first.also = first, others
