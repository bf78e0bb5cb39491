"""What students get: the starter, the rules, the public cases as a test, and a prompt for a model."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foldspec.definition import general
from foldspec.definition.case import GRADIENT, Array, Case
from foldspec.definition.signature import literal
from foldspec.definition.spec import Spec
from foldspec.judging.trial import Trial
from foldspec.reporting.page import rule_sections
from foldspec.reporting.starter import preamble, starter
from foldspec.suites.storage import Suite
from foldspec.support import files
from foldspec.support.errors import FoldspecError

CONTENTS = frozenset({"README.md", "solution.py", "test_public.py", "problems.jsonl", "__pycache__", ".pytest_cache"})
_HOW_TO = """Fill in `solution.py`, and run `python test_public.py` or `pytest` to try it on the examples below. The
mark also depends on private cases, which put every clause to the test, at large sizes too."""
_SIZES = "An axis may be 1 or some thousands long, and values may be very large or very small."
_TEST_HEAD = '''"""The public examples. Run: python test_public.py"""

import torch

from solution import {name}


def check(name, actual, expected, tolerance):
    assert isinstance(actual, torch.Tensor), f"{{name}} is not a tensor"
    assert actual.shape == expected.shape, f"{{name}} has shape {{list(actual.shape)}}, not {{list(expected.shape)}}"
    assert actual.dtype == expected.dtype, f"{{name}} has dtype {{actual.dtype}}, not {{expected.dtype}}"
    error = (actual.double() - expected.double()).abs()
    close = (actual == expected) | (error <= torch.tensor(tolerance, dtype=torch.float64))
    assert close.all(), f"{{name}} is\\n{{actual}}\\nand should be\\n{{expected}}"


def gradient(tensor):
    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad.to_dense()
'''
_TEST_TAIL = """if __name__ == "__main__":
    for test in ({tests},):
        test()
        print(test.__name__, "passed")
"""


def export_public(suite: Suite, target: Path, *, force: bool) -> None:
    spec, trials = suite.spec, [trial for trial in suite.trials if not trial.private]
    examples = [
        part
        for trial in trials
        for part in (
            f"### {trial.case.name}",
            f"```python\nimport torch\n\n{_call(spec, trial.case)}\n```",
            *_expectation(spec, trial),
        )
    ]
    names = {
        f"test_{number}_{re.sub(r'[^0-9A-Za-z]', '_', x.case.name)}": x for number, x in enumerate(trials, start=1)
    }
    tests = [f"def {name}():\n{textwrap.indent(_test(spec, trial), '    ')}\n" for name, trial in names.items()]
    problem = {
        "task_id": spec.name,
        "entry_point": spec.name,
        "prompt": preamble(spec, _rules_and_examples(spec, trials)),
    }
    title, statement, *rules = rule_sections(spec)
    contents = {
        "solution.py": starter(spec),
        "README.md": "\n\n".join([title, statement, _HOW_TO, *rules, "## Examples", *examples]) + "\n",
        "test_public.py": "\n\n".join(
            [_TEST_HEAD.format(name=spec.name), *tests, _TEST_TAIL.format(tests=", ".join(names))]
        ),
        "problems.jsonl": json.dumps(problem) + "\n",
    }
    files.require_free(target, force=force, contents=CONTENTS)
    if (target / "solution.py").exists() and b"raise NotImplementedError" not in (target / "solution.py").read_bytes():
        raise FoldspecError(f"{target / 'solution.py'} has been filled in, and would be lost; choose another path")
    with files.replacing(target, force=force) as folder:
        folder.mkdir()
        for name, text in contents.items():
            (folder / name).write_text(text, encoding="utf-8")


def _tensor(values: Array, dtype: str, more: str = "") -> str:
    return f"torch.tensor({literal(values.astype(dtype).tolist())}, dtype=torch.{dtype}{more})"


def _variable(spec: Spec, name: str) -> str:
    field = spec.signature.input[name]
    return f"{field.group}[{field.key or field.name!r}]" if field.group else name


def _output(spec: Spec, name: str) -> str:
    signature = spec.signature
    return {"dict": f"result[{name!r}]", "tuple": f"result[{[*signature.output].index(name)}]", "tensor": "result"}[
        signature.returns
    ]


def _call(spec: Spec, case: Case) -> str:
    signature = spec.signature

    def value(name: str) -> str:
        return _tensor(case[name], str(case[name].dtype), ", requires_grad=True" if name in case.differentiated else "")

    lines, passed = (
        [],
        [name for name in signature.parameters if name in (*case.arrays, *signature.dicts, *case.options)],
    )
    for name in passed:
        entries = [f"    {key!r}: {value(each)}," for each, (group, key) in signature.places.items() if group == name]
        if name in signature.dicts:
            lines += [f"{name} = {{", *entries, "}"]
        else:
            lines.append(f"{name} = {literal(case.options[name]) if name in case.options else value(name)}")
    lines += [f"{_variable(spec, name)} = {_variable(spec, other)}" for name, other in case.aliases.items()]
    lines += ["", f"result = {spec.name}({', '.join(f'{name}={name}' for name in passed)})"]
    terms = [
        f"({_output(spec, name)} * {_tensor(each, str(each.dtype))}).sum()" for name, each in case.cotangents.items()
    ]
    return "\n".join([*lines, f"({' + '.join(terms)}).backward()"] if terms else lines)


def _expected(trial: Trial, name: str) -> str:
    return _tensor(trial.expected.values[name], trial.case.dtype_of(name))


def _returned(spec: Spec, trial: Trial) -> str:
    values = {name: _expected(trial, name) for name in spec.signature.output}
    if spec.signature.returns == "dict":
        return "{\n" + "".join(f"    {name!r}: {each},\n" for name, each in values.items()) + "}"
    if spec.signature.returns == "tuple":
        return "(\n" + "".join(f"    {each},\n" for each in values.values()) + ")"
    (only,) = values.values()
    return only


def _expectation(spec: Spec, trial: Trial) -> Iterator[str]:
    yield from ("Expected return, up to rounding:", f"```python\n{_returned(spec, trial)}\n```")
    if lines := [f"{_variable(spec, x)}.grad  # {_expected(trial, GRADIENT + x)}" for x in trial.case.differentiated]:
        yield from ("Expected gradients:", "```python\n" + "\n".join(lines) + "\n```")


def _test(spec: Spec, trial: Trial) -> str:
    signature, expected = spec.signature, trial.expected
    actual = {name: _output(spec, name) for name in signature.output}
    actual |= {GRADIENT + name: f"gradient({_variable(spec, name)})" for name in trial.case.differentiated}
    form = {
        "dict": f"set(result) == {{{', '.join(map(repr, signature.output))}}}",
        "tuple": f"isinstance(result, tuple) and len(result) == {len(signature.outputs)}",
    }
    lines = [_call(spec, trial.case), *([f"assert {form[signature.returns]}"] if signature.returns in form else [])]
    for name, text in actual.items():
        tolerance = literal(np.asarray(expected.tolerances.get(name, 0.0), float).tolist())
        lines.append(f"check({name!r}, {text}, {_expected(trial, name)}, {tolerance})")
    return "\n".join(lines)


def _rules_and_examples(spec: Spec, trials: list[Trial]) -> str:
    rules = [each.rule for each in spec.clauses if each.id not in (general.INTERFACE, general.RETURNS)]
    shown = [trial for trial in trials if not trial.case.cotangents][:2] or trials[:1]
    examples = (f"{_call(spec, trial.case)}\n\nreturns, up to rounding:\n{_returned(spec, trial)}" for trial in shown)
    sections = [("Valid inputs", "\n".join(spec.valid_inputs)), ("Rules", "\n".join(f"- {rule}" for rule in rules))]
    sections += [("Imports", "Only torch, numpy and the standard library."), ("Sizes", _SIZES)]
    sections += [("Example", each) for each in examples]
    return "".join(f"\n{title}:\n{textwrap.indent(text, '    ')}\n" for title, text in sections)
