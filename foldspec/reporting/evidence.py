"""A cause in words: what went wrong, on which input, with expected beside actual."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from foldspec.definition.case import CALL_PHRASES, CONNECTED, GRADIENT, Case
from foldspec.definition.general import FLOAT64
from foldspec.definition.signature import ELLIPSIS, ELLIPSIS_SHAPE, split_as
from foldspec.definition.spec import Spec
from foldspec.judging.causes import Cause
from foldspec.reporting.record import Failure
from foldspec.runner.protocol import Kind
from foldspec.support.formatting import aligned, digits_to_tell_apart, value_text

_MOST_POSITIONS, _MOST_EARLIER = 12, 3
_UNSEEN = {
    Kind.RAISED: "the call raised {}",
    Kind.BACKWARD: "backward raised {}, wrote to the gradient that it was given, or gave other values a second time",
    Kind.MALFORMED: "the result had the wrong type, keys, shape or dtype",
    Kind.OTHER_STATE: "the module had other parameters or buffers than those asked for",
    Kind.FORBIDDEN: "it made a forbidden call",
    Kind.ATTACHED: "an output carried a gradient, which it must not",
    Kind.TOUCHED: "the call changed one of its inputs",
    Kind.OVERWROTE: "the call overwrote, or handed out again, what an earlier call had returned",
    Kind.LEFT_STATE: "the call left torch's grad mode or default dtype changed",
    Kind.OUT_OF_MEMORY: "the call ran out of memory",
    Kind.DIED: "the process crashed or exited",
    Kind.KILLED: "the process was killed",
    Kind.TIMED_OUT: "the call ran out of time",
}
# Any other name could be made up to carry a private case out.
_COMMON_ERRORS = (
    "RuntimeError",
    "IndexError",
    "ValueError",
    "TypeError",
    "KeyError",
    "ZeroDivisionError",
    "AssertionError",
)


def failure_of(spec: Spec, cause: Cause, *, reveal: bool = False) -> Failure:
    trial, problem = cause.attempt.trial, cause.violation.problem
    rule = spec.clause[cause.clause].rule
    if trial.private and not reveal:
        return Failure(
            cause.clause, f"On a private case, {_without_values(cause)}. {cause.remark}".rstrip(), rule, private=True
        )
    message = _symptom(cause)
    if cause.remark:
        # An exception's text need not end as a sentence does.
        message = f"{message.removesuffix('.')}. {cause.remark}"
    layout = spec.signature.dict_layout()
    if problem and layout and "KeyError" in problem.message:
        message += "\nThe dicts hold these keys:\n" + "\n".join(f"  {line}" for line in layout)
    evidence = [*_history_lines(cause.earlier), *_witness_lines(cause)]
    traceback = problem.traceback if problem else ""
    return Failure(cause.clause, message, rule, evidence, traceback, printed=cause.attempt.outcome.printed)


def _history_lines(earlier: Sequence[Case]) -> list[str]:
    """One of several calls would not reproduce the failure, so all are shown or none."""
    if len(earlier) > _MOST_EARLIER:
        return [f"It needs the {len(earlier):,} calls before it.", ""]
    return [line for case in earlier for line in (*case_lines(case, "an earlier call: "), "")]


def _without_values(cause: Cause) -> str:
    """In our own words alone, since the process that saw the case could say anything."""
    problem, name = cause.violation.problem, cause.violation.result
    if problem:
        known = (each for each in _COMMON_ERRORS if f" raised {each}" in problem.message[:50])
        return _UNSEEN[problem.kind].format(next(known, "an exception"))
    if name == CONNECTED:
        return "backward reached none of the inputs"
    what = f"the gradient of {name.removeprefix(GRADIENT)}" if name.startswith(GRADIENT) else name
    if cause.violation.clause == FLOAT64:
        return f"{what} was only as accurate as float32"
    return f"{what} held NaN" if np.isnan(cause.attempt.outcome.results[name]).any() else f"{what} had wrong values"


def element_name(result: str, shape: tuple[int, ...], place: int) -> str:
    index = ", ".join(str(int(position)) for position in np.unravel_index(place, shape))
    name = f"{result.removeprefix(GRADIENT)}.grad" if result.startswith(GRADIENT) else result
    return f"{name}[{index}]" if shape else name


def case_lines(case: Case, label: str = "", more_rows: list[list[Any]] | None = None) -> list[str]:
    """Inputs that run along one short sequence share a table, which `more_rows` continue."""
    options = [f"{name}={value!r}" for name, value in case.options.items() if name != ELLIPSIS_SHAPE]
    if ELLIPSIS_SHAPE in case.options:
        options.append(f"... = {split_as(case.sizes[ELLIPSIS], case.options[ELLIPSIS_SHAPE])} (shown as one axis)")
    tabled = _sequence_inputs(case)
    rest = [entry.name for entry in case.signature.inputs if entry.name not in (*tabled, *case.options)]
    rest = [
        x
        for x in rest
        if not case.signature.input[x].state or case.signature.input[x] in case.signature.state_under(case.options)
    ]
    zeros = [name for name in rest if case[name].dtype.kind == "f" and not case[name].any()]
    rows: list[list[Any]] = [[name, case[name]] for name in rest if name not in zeros]
    rows += [["all zero", ", ".join(zeros)]] if zeros else []
    rows += [[title, text] for title, text in _call_rows(case) if text]
    rows += [[f"backward from {name}", values] for name, values in case.cotangents.items()]
    lines = [
        label + ", ".join(filter(None, [*options, case.dtype if case.float_names else None, case.sizes_text])),
        *aligned(rows, "  "),
    ]
    if tabled:
        table = [["position", *range(case[tabled[0]].shape[1])], *([name, *case[name][0]] for name in tabled)]
        lines += ["", *aligned([[*row, ""] for row in table + (more_rows or [])], "  ")]
    return lines


def _call_rows(case: Case) -> Iterator[tuple[str, str]]:
    yield "non-contiguous", ", ".join(f"{name} ({how})" for name, how in case.layouts.items())
    yield "through its map", ", ".join(x.name for x in case.signature.inputs if x.through)
    yield "real and imaginary", ", ".join(x.name for x in case.signature.inputs if x.passed_as == "complex")
    yield "one tensor", ", ".join(f"{name} is {other}" for name, other in case.aliases.items())
    yield "need gradients", ", ".join(case.tracked) if case.frozen else ""
    yield "called", ", ".join(CALL_PHRASES[each] for each in (case.autograd, case.company) if each)
    yield "the other call has", ", ".join(f"{name}={value!r}" for name, value in case.other_options.items())


def _sequence_inputs(case: Case) -> list[str]:
    names = [entry.name for entry in case.signature.inputs if entry.kind != "float" and len(entry.axes) == 2]
    names = [name for name in names if name not in case.options]
    shapes = {case[name].shape for name in names}
    return names if len(shapes) == 1 and min(shapes) <= (1, _MOST_POSITIONS) else []


def _symptom(cause: Cause) -> str:
    violation = cause.violation
    if violation.problem:
        return violation.problem.message
    if violation.result == CONNECTED:
        return f"Backward from {' and '.join(cause.attempt.trial.case.cotangents)} reaches none of the supplied inputs."
    name, expected, actual, _ = _element(cause, violation.places[0])
    return f"{name} is {actual}, and should be {expected}{': ' if violation.reason else ''}{violation.reason}."


def _element(cause: Cause, place: int) -> list[str]:
    name, expected = cause.violation.result, cause.attempt.trial.expected
    shape = cause.attempt.trial.case.shape_of(name)
    right, actual = expected.values[name].flat[place], cause.attempt.outcome.results[name].flat[place]
    tolerance = (
        expected.tolerance_for(name, cause.attempt.outcome.results[name]).flat[place]
        if name in expected.tolerances
        else 0
    )
    digits = digits_to_tell_apart(right, actual)
    texts = value_text(right, digits), value_text(actual, digits), value_text(tolerance, 2) if tolerance else "exact"
    run = expected.sketches[name].run_of(place, prod(shape)) if name in expected.sketches else range(place, place + 1)
    first, last = (element_name(name, shape, each) for each in (run[0], run[-1]))
    return [first if len(run) == 1 else f"a weighted sum of {first} to {last}", *texts]


def _witness_lines(cause: Cause) -> list[str]:
    trial, name = cause.attempt.trial, cause.violation.result
    label = "this call: " if cause.earlier else ""
    if name in ("", CONNECTED):
        return case_lines(trial.case, label)
    right, actual, tabled = (
        trial.expected.values[name],
        cause.attempt.outcome.results[name],
        _sequence_inputs(trial.case),
    )
    if (
        tabled
        and name in trial.case.output_shapes
        and trial.case.signature.output[name].axes == trial.case.signature.input[tabled[0]].axes
    ):
        place = cause.violation.places[0]
        digits = digits_to_tell_apart(right.flat[place], actual.flat[place])
        rows = [
            [title, *(value_text(x, digits) for x in row[0])] for title, row in (("expected", right), (name, actual))
        ]
        return case_lines(trial.case, label, rows)
    elements = [_element(cause, place) for place in sorted(cause.violation.places)]
    return [*case_lines(trial.case, label), "", *aligned([["", "expected", "actual", "tolerance"], *elements], "  ")]
