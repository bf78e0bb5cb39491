"""A report from an examination and its explanation."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import CONNECTED, Arrays, Case
from foldspec.definition.mistake import Explanation
from foldspec.definition.signature import product_text, size_of
from foldspec.judging.examination import INTERPRETER, Attempt, Examination
from foldspec.reporting.record import Diagnosis, Example, Failure, Verdict
from foldspec.reporting.report import Report
from foldspec.runner.protocol import Kind, Problem
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted

_REMEDIES = {
    "time": "Look for a Python loop over positions, or a hang. A higher --cpu-limit gives more time.",
    "memory": "Look for a tensor that is far larger than any input or output.",
    INTERPRETER: "Without a GPU, Triton's kernels are interpreted: slowly, and never in bfloat16. "
    "`--device cuda` judges all cases, and `--waive real-sizes` accepts these.",
}


def report_of(examination: Examination, candidate: str, failures: list[Failure]) -> Report:
    if examination.failed != bool(failures):
        raise FoldspecError(f"{candidate} failed a case, but no clause was blamed; this is a fault in foldspec")
    spec, timed_out = examination.spec, any(each.outcome.had(Kind.TIMED_OUT) for each in examination.attempts)
    verdict: Verdict = "timeout" if timed_out else "fail" if failures else "pass"
    if not failures and examination.is_incomplete:
        verdict, failures = "incomplete", [_incompleteness(examination)]
    return Report(
        candidate,
        spec.name,
        verdict,
        failures,
        cases={kind: count for kind, count in examination.counts.items() if count.total},
        coverage={clause: examination.coverage[clause] for clause in spec.judged if clause not in examination.waived},
        unjudged=examination.unjudged([failure.clause for failure in failures]),
        waived=[clause for clause in spec.clause if clause in examination.waived],
        notes=list(_notes(examination)),
        largest={} if examination.failed else _largest(examination),
    )


def unloaded(candidate: str, exercise: str | None, problem: Problem) -> Report:
    """The report on a candidate that could not be called at all."""
    failure = Failure(general.INTERFACE, problem.message, general.INTERFACE_RULE, traceback=problem.traceback)
    return Report(candidate, exercise, "timeout" if problem.kind is Kind.TIMED_OUT else "invalid", [failure])


def explain(report: Report, explanation: Explanation, hints: int) -> None:
    """With so many of each mistake's hints."""
    report.observations += explanation.observations
    if explanation.mistakes:
        first, *others = (
            Diagnosis(each.id, each.advice(hints), clause=each.clause, further_hints=list(each.hints[hints:]))
            for each in explanation.mistakes
        )
        report.diagnosis, first.also = first, others


def example_of(attempt: Attempt) -> Example:
    case, expected, outcome = attempt.trial.case, attempt.trial.expected, attempt.outcome
    actual = {name: values for name, values in outcome.results.items() if name in expected.values}
    error = "\n".join(text for problem in outcome.problems for text in (problem.message, problem.traceback) if text)
    right = {name: each.astype(case.dtype_of(name)) for name, each in expected.values.items() if name != CONNECTED}
    return Example(case.name, not attempt.violations, _as_lists(right), _as_lists(actual), outcome.printed, error)


def _as_lists(results: Arrays) -> dict[str, object]:
    """JSON has no NaN and no infinity, so those are text."""
    return {
        name: (
            each if np.isfinite(each).all() else np.where(np.isfinite(each), each.astype(object), each.astype(str))
        ).tolist()
        for name, each in results.items()
        if name != CONNECTED
    }


def _largest(examination: Examination) -> dict[str, int]:
    signature = examination.spec.signature
    judged = [dict(zip(signature.axes, sizes, strict=True)) for sizes in examination.sizes_judged]
    products = dict.fromkeys([*((axis,) for axis in signature.axes), *dict(signature.nouns)] if judged else [])
    return {product_text(each): max(size_of(each, sizes) for sizes in judged) for each in products}


def _incompleteness(examination: Examination) -> Failure:
    finished = counted(sum(count.passed for count in examination.counts.values()), "case")
    lines = [f"It was right as far as it got, on {finished}, but it was not judged on all."]
    lines += _unfit_lines(examination.unfit, "case")
    lines += [_REMEDIES[shortage] for shortage in examination.unfit]
    # It is marked as private, since the sizes of a suite's cases are.
    is_private = "private" in examination.counts
    return Failure(
        general.REAL_SIZES, "\n".join(lines), examination.spec.clause[general.REAL_SIZES].rule, private=is_private
    )


def _notes(examination: Examination) -> Iterator[str]:
    if not examination.failed:
        yield from () if examination.is_incomplete else _unfit_lines(examination.unfit, "case")
        yield from _unfit_lines(examination.unfit_extras, "extra case")
    if examination.met_a_stalled_sum:
        yield "One of torch's own operations adds up in half precision. That was not held against it."
    if examination.met_a_kernel_fault:
        yield "One of torch's own operations goes wrong on some non-contiguous tensors. That was not held against it."


def _unfit_lines(unfit: Mapping[str, list[Case]], noun: str) -> Iterator[str]:
    for shortage, cases in unfit.items():
        smallest = min(cases, key=lambda case: case.elements).sizes_text
        yield f"{counted(len(cases), noun)} did not fit its {shortage} and went unjudged, the smallest at {smallest}."
