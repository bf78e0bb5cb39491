"""From many failed calls to their few root causes.

A wrong value shows only which clause it belongs to. Whether it is owed to an earlier call, a default or a stride is
found by making the same call again without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.judging.comparison import Violation
from foldspec.judging.examination import Attempt, Examination
from foldspec.runner.protocol import Kind


@dataclass(frozen=True)
class Cause:
    """`clause` is the cause, `violation` its symptom, and `remark` what links the two."""

    clause: str
    attempt: Attempt
    violation: Violation
    remark: str = ""
    earlier: tuple[Case, ...] = ()


def root_causes(examination: Examination, attempts: Sequence[Attempt]) -> list[Cause]:
    spec, found = examination.spec, dict[str, Cause]()
    pending = sorted((attempt for attempt in attempts if attempt.violations), key=_plainest_first)
    for basic in (general.FLOAT64, general.UNTOUCHED):
        if any(each.violation_of(basic) and not each.trial.presumes(basic) for each in pending):
            pending = [each for each in pending if not each.trial.presumes(basic) or each.outcome.ended_the_process]
    # Once, since loading can be slow. A witness that passes in the new process proves state however late it comes.
    if pending:
        examination.session.restart()
    while general.STATELESS not in found:
        broken = [violation.clause for attempt in pending for violation in attempt.violations]
        clause = next((root for root in spec.roots([*broken, *found]) if root not in found), None)
        if clause is None:
            break
        witness, violation = next((each, seen) for each in pending if (seen := each.violation_of(clause)))
        cause = _attribute(examination, witness, violation)
        found.setdefault(cause.clause, cause)
        if cause.clause == general.STRIDED:
            pending = [attempt for attempt in pending if not attempt.trial.case.strided_inputs]
        elif cause.clause == general.DEFAULTS:
            pending = [attempt for attempt in pending if not attempt.trial.case.left_out]
    return [found[clause] for clause in spec.clause if clause in found]


def _plainest_first(attempt: Attempt) -> tuple[int, ...]:
    trial = attempt.trial
    complicated = len(trial.case.call_fields.keys() - {"autograd"}) + bool(trial.case.left_out)
    confusing = trial.case.equal_axes * any(problem.is_about_shapes for problem in attempt.outcome.problems)
    return trial.private, not trial.is_small, confusing, complicated, trial.expected.needs_float64, trial.case.elements


def _attribute(examination: Examination, witness: Attempt, violation: Violation) -> Cause:
    trial, case = witness.trial, witness.trial.case
    cause = Cause(violation.clause, witness, violation)
    if case.autograd == "compiled":
        return replace(cause, remark="As written, without torch.compile, it goes right.")
    if violation.clause in (general.STATELESS, general.FORBIDDEN) or witness.outcome.had(Kind.TIMED_OUT):
        return cause

    def cured_by(changed: Case) -> bool:
        again = examination.attempt(replace(trial, case=changed))
        return not again.violation_of(violation.clause, general.RETURNS) and again.shortage == witness.shortage

    if cured_by(case):
        race = " That may be a race, or a read of memory that was never written." * examination.is_on_a_gpu
        return replace(cause, clause=general.STATELESS, remark=f"In a new process, the same call goes right.{race}")
    if case.company:
        examination.session.restart()
        if cured_by(replace(case, company="")):
            return replace(cause, clause=general.STATELESS, remark="Without the other call, it goes right.")
    if case.strided_inputs and cured_by(case.with_contiguous_inputs()):
        return replace(cause, clause=general.STRIDED, remark="With contiguous inputs, it goes right.")
    defaults = {name: case.option(name) for name in case.left_out}
    if defaults and cured_by(case.with_defaults_passed()):
        single = ({name: value} for name, value in defaults.items())
        culprits = next((each for each in single if cured_by(case.with_options(**each))), defaults)
        passed = " and ".join(f"{name}={value!r}" for name, value in culprits.items())
        return replace(cause, clause=general.DEFAULTS, remark=f"With {passed} passed explicitly, it goes right.")
    return cause
