"""A script that reproduces a failure with torch alone, and passes once the solution is fixed."""

from collections.abc import Iterator
from importlib import resources

from foldspec.judging.causes import Finding
from foldspec.judging.evidence import element_name
from foldspec.runner.loading import MAGIC_LINE, PYTHON_CELL
from foldspec.runner.protocol import Kind
from foldspec.spec.case import CONNECTED, GRADIENT, Array, Case
from foldspec.submission import Submission

_LOAD_NOTEBOOK = rf"""names = {{"__name__": "solution", "display": print}}
for cell in json.loads(Path(path).read_bytes())["cells"]:
    source = "".join(cell["source"])
    if cell["cell_type"] == "code" and (not source.lstrip().startswith("%%") or re.match(r"{PYTHON_CELL}", source)):
        try:
            code = compile(source, path, "exec")
        except SyntaxError:
            code = re.sub(r"(?m)^{MAGIC_LINE}(?:.*\\\n)*.*", r"\1pass", source)
        exec(code, names)"""
_BACKWARD_TWICE = """leaves = [x for x in inputs.values() if x.requires_grad]
first, second = (torch.autograd.grad(total, leaves, retain_graph=True, materialize_grads=True) for _ in range(2))
assert all(map(torch.allclose, first, second)), "a second backward gives another gradient\""""
_STATE = "{name: (x.tolist(), x.stride(), x.requires_grad, x._version, x.grad) for name, x in inputs.items()}"


def script_text(submission: Submission, finding: Finding, clause: str) -> str:
    case = finding.attempt.trial.case
    cases = [*finding.earlier, case]
    lines = [
        f'"""Fails while the solution breaks the clause {clause} on this input. Needs only torch."""',
        "",
        *(["import json", "import re"] if submission.notebook else ["import runpy"]),
        *("import sys", "from pathlib import Path", "", "import torch", ""),
        *([_lay_out_source()] if any(each.layouts for each in cases) else []),
        f"path = sys.argv[1] if len(sys.argv) > 1 else {submission.path!a}",
        "sys.path.insert(0, str(Path(path).parent))",
        _LOAD_NOTEBOOK if submission.notebook else "names = runpy.run_path(path)",
        f"solution = names[{case.signature.name!r}]",
    ]
    call = "result = solution(**arguments)"
    for position, each in enumerate(cases):
        lines += ["", *_inputs(each, cases[position - 1] if position else None)]
        lines += [call] if position < len(cases) - 1 else []
    before, after = _watches(finding)
    return "\n".join([*lines, *before, call, "", *after, *_checks(finding), 'print("This case passes.")', ""])


def _lay_out_source() -> str:
    source = resources.files("foldspec.spec").joinpath("tensors.py").read_text(encoding="utf-8")
    return "\n" + next(part for part in source.split("\n\n\n") if part.startswith("def lay_out")) + "\n\n"


def _tensor(values: Array) -> str:
    return f"torch.tensor({values.tolist()}, dtype=torch.{values.dtype})"


def _inputs(case: Case, before: Case | None) -> Iterator[str]:
    names = [entry.name for entry in case.signature.inputs]
    alike = before and (before.sizes, before.dtype, bool(before.cotangents)) == (
        case.sizes,
        case.dtype,
        bool(case.cotangents),
    )
    if before and alike and not before.layouts and not case.layouts:
        yield "# The same tensors, with new contents."
        yield from (f"inputs[{name!r}].detach().copy_({_tensor(case[name])})" for name in names)
    else:
        yield "inputs = {"
        for name in names:
            tensor = _tensor(case[name])
            tensor = f"lay_out({tensor}, {case.layouts[name]!r}).detach()" if name in case.layouts else tensor
            tensor += ".requires_grad_()" if case.cotangents and name in case.float_names else ""
            yield f"    {name!r}: {tensor},"
        yield "}"
    yield f"torch.set_grad_enabled({bool(case.cotangents)})"
    yield "arguments = {"
    for argument in case.signature.required:
        keys = [name for name, group in case.signature.groups.items() if group == argument]
        yield f"    {argument!r}: " + (
            f"{{name: inputs[name] for name in {keys}}}," if keys else f"inputs[{argument!r}],"
        )
    yield from (f"    {name!r}: {value!r}," for name, value in case.options.items())
    yield "}"


def _watches(finding: Finding) -> tuple[list[str], list[str]]:
    """Lines for before and after the call."""
    kind = finding.violation.problem.kind if finding.violation.problem else None
    if kind is Kind.TOUCHED:
        entries = "[(name, id(x)) for held in arguments.values() if isinstance(held, dict) for name, x in held.items()]"
        return [f"state = lambda: ({_STATE}, {entries})", "before = state()"], [
            'assert state() == before, "an input changed"'
        ]
    if kind is Kind.OVERWROTE and finding.earlier:
        check = (
            "places = [x.data_ptr() for x in result.values()]\n"
            'assert all(x.equal(copy) and x.data_ptr() not in places for x, copy in kept), "a result was reused"'
        )
        return ["kept = [(x, x.detach().clone()) for x in result.values()]"], [check]
    return [], []


def _differs_on_repeat(finding: Finding) -> bool:
    return (
        finding.attempt.outcome.had(Kind.BACKWARD)
        and CONNECTED in finding.attempt.outcome.results
        and not finding.violation.result
    )


def _checks(finding: Finding) -> Iterator[str]:
    trial, name = finding.attempt.trial, finding.violation.result
    case = trial.case
    if finding.attempt.outcome.had(Kind.MALFORMED):
        wanted = {key: (f"torch.{dtype}", shape) for key, (dtype, shape) in trial.request.outputs.items()}
        yield "found = {name: (str(x.dtype), tuple(x.shape)) for name, x in result.items() if type(x) is torch.Tensor}"
        yield f"wanted = {wanted}"
        yield 'assert found == wanted and len(result) == len(wanted), f"{list(result)}: {found}, not {wanted}"'
    if case.cotangents:
        yield "total = " + " + ".join(
            f"(result[{key!r}] * {_tensor(each)}).sum()" for key, each in case.cotangents.items()
        )
        yield _BACKWARD_TWICE if _differs_on_repeat(finding) else "if total.requires_grad:\n    total.backward()"
    if name == CONNECTED:
        yield 'assert any(x.grad is not None for x in inputs.values()), "backward reaches no input"'
    elif name:
        source = f"inputs[{name.removeprefix(GRADIENT)!r}]"
        gradient = f"torch.zeros_like({source}) if {source}.grad is None else {source}.grad.to_dense()"
        yield f"values = {gradient if name.startswith(GRADIENT) else f'result[{name!r}]'}"
        right = trial.expected.values[name]
        for place in finding.violation.places:
            label, expected = element_name(name, right.shape, place), right.flat[place].item()
            tolerance = float(trial.expected.tolerances[name].flat[place]) if name in trial.expected.tolerances else 0
            yield f"actual = values.flatten()[{place}].item()"
            yield f'assert abs(actual - {expected!r}) <= {tolerance!r}, f"{label} is {{actual}}, not {expected!r}"'
