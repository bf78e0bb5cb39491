"""A finding in words: what went wrong, on which input, with expected beside actual."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from foldspec.formatting import aligned, digits_to_tell_apart, value_text
from foldspec.judging.causes import Finding
from foldspec.report import Failure
from foldspec.spec.case import CONNECTED, GRADIENT, Case

_MOST_POSITIONS = 12
MANNERS = {
    "no_grad": "under no_grad",
    "inference_mode": "under inference_mode",
    "forward_only": "with gradients on and no backward",
    "upstream": "on inputs that are no leaves",
    "as_parameters": "on inputs of type nn.Parameter",
    "backward_twice": "with two backward passes through one graph",
    "compiled": "with torch.compile switched on",
    "after_no_grad": "after the same call under no_grad",
    "after_inference_mode": "after the same call under inference_mode",
    "after_other_contents": "after a call on the same tensors with their contents reversed",
    "before_another_call": "with another call between it and its backward",
    "before_many_calls": "with 33 other calls between it and its backward",
}


def failure_of(finding: Finding, *, reveal: bool = False) -> Failure:
    trial, problem = finding.attempt.trial, finding.violation.problem
    rule = trial.spec.clause[finding.clause].rule
    if trial.private and not reveal:
        return Failure(finding.clause, rule, rule, private=True)
    message = _symptom(finding)
    if finding.remark:
        # An exception's text need not end as a sentence does.
        message = f"{message.removesuffix('.')}. {finding.remark}"
    layout = trial.spec.signature.dict_layout()
    if problem and layout and "KeyError" in problem.message:
        message += "\nThe dicts hold these keys:\n" + "\n".join(f"  {line}" for line in layout)
    evidence = [line for case in finding.earlier[-1:] for line in (*case_lines(case, "an earlier call: "), "")]
    evidence += _witness_lines(finding)
    traceback = problem.traceback if problem else ""
    return Failure(finding.clause, message, rule, evidence, traceback, printed=finding.attempt.outcome.printed)


def element_name(result: str, shape: tuple[int, ...], place: int) -> str:
    index = ", ".join(str(int(position)) for position in np.unravel_index(place, shape))
    name = f"{result.removeprefix(GRADIENT)}.grad" if result.startswith(GRADIENT) else result
    return f"{name}[{index}]" if shape else name


def case_lines(case: Case, label: str = "", more_rows: list[list[Any]] | None = None) -> list[str]:
    """Inputs that run along one short sequence share a table, which `more_rows` continue."""
    options = [f"{name}={value!r}" for name, value in case.options.items()]
    tabled = _sequence_inputs(case)
    rest = [entry.name for entry in case.signature.inputs if entry.name not in tabled]
    zeros = [name for name in rest if case[name].dtype.kind == "f" and not case[name].any()]
    rows: list[list[Any]] = [[name, case[name]] for name in rest if name not in zeros]
    rows += [["all zero", ", ".join(zeros)]] if zeros else []
    rows += [[title, text] for title, text in _manner(case) if text]
    rows += [[f"backward from {name}", values] for name, values in case.cotangents.items()]
    lines = [label + ", ".join([*options, case.dtype, case.sizes_text]), *aligned(rows, "  ")]
    if tabled:
        table = [["position", *range(case[tabled[0]].shape[1])], *([name, *case[name][0]] for name in tabled)]
        lines += ["", *aligned([[*row, ""] for row in table + (more_rows or [])], "  ")]
    return lines


def _manner(case: Case) -> Iterator[tuple[str, str]]:
    yield "non-contiguous", ", ".join(f"{name} ({how})" for name, how in case.layouts.items())
    yield "one tensor", ", ".join(f"{name} is {other}" for name, other in case.aliases.items())
    yield "need gradients", ", ".join(case.tracked) if case.frozen else ""
    yield "called", ", ".join(MANNERS[each] for each in (case.autograd, case.company) if each)
    yield "the other call has", ", ".join(f"{name}={value!r}" for name, value in case.other_options.items())


def _sequence_inputs(case: Case) -> list[str]:
    names = [entry.name for entry in case.signature.inputs if entry.kind != "float" and len(entry.axes) == 2]
    shapes = {case[name].shape for name in names}
    return names if len(shapes) == 1 and min(shapes) <= (1, _MOST_POSITIONS) else []


def _symptom(finding: Finding) -> str:
    violation = finding.violation
    if violation.problem:
        return violation.problem.message
    if violation.result == CONNECTED:
        return "Backward from the loss reaches none of the supplied inputs."
    name, expected, actual, _ = _element(finding, violation.places[0])
    return f"{name} is {actual}, and should be {expected}{': ' if violation.reason else ''}{violation.reason}."


def _element(finding: Finding, place: int) -> list[str]:
    name, expected = finding.violation.result, finding.attempt.trial.expected
    shape = finding.attempt.trial.shape_of(name)
    right, actual = expected.values[name].flat[place], finding.attempt.outcome.results[name].flat[place]
    tolerance = expected.tolerances[name].flat[place] if name in expected.tolerances else 0
    digits = digits_to_tell_apart(right, actual)
    texts = value_text(right, digits), value_text(actual, digits), value_text(tolerance, 2) if tolerance else "exact"
    run = expected.sketches[name].run_of(place, prod(shape)) if name in expected.sketches else range(place, place + 1)
    first, last = (element_name(name, shape, each) for each in (run[0], run[-1]))
    return [first if len(run) == 1 else f"a weighted sum of {first} to {last}", *texts]


def _witness_lines(finding: Finding) -> list[str]:
    trial, name = finding.attempt.trial, finding.violation.result
    label = "this call: " if finding.earlier else ""
    if name in ("", CONNECTED):
        return case_lines(trial.case, label)
    right, actual, tabled = (
        trial.expected.values[name],
        finding.attempt.outcome.results[name],
        _sequence_inputs(trial.case),
    )
    if tabled and name in trial.case.output_shapes and right.shape == trial.case[tabled[0]].shape:
        place = finding.violation.places[0]
        digits = digits_to_tell_apart(right.flat[place], actual.flat[place])
        rows = [
            [title, *(value_text(x, digits) for x in row[0])] for title, row in (("expected", right), (name, actual))
        ]
        return case_lines(trial.case, label, rows)
    elements = [_element(finding, place) for place in sorted(finding.violation.places)]
    return [*case_lines(trial.case, label), "", *aligned([["", "expected", "actual", "tolerance"], *elements], "  ")]
