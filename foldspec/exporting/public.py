"""What students get: the starter, the rules, the public cases as a test, and a prompt for a model."""

import json
import re
import textwrap
from dataclasses import replace
from pathlib import Path

from foldspec.definition import general
from foldspec.definition.case import GRADIENT
from foldspec.definition.spec import Spec
from foldspec.judging.trial import Trial
from foldspec.reporting.page import example_parts, rule_sections
from foldspec.reporting.snippets import afterwards_code, call_code, results_code, returned_code
from foldspec.reporting.starter import preamble, starter
from foldspec.suites.storage import Suite
from foldspec.support import files
from foldspec.support.errors import FoldspecError

CONTENTS = frozenset({"README.md", "solution.py", "test_public.py", "problems.jsonl", "__pycache__", ".pytest_cache"})
_HOW_TO = """Fill in `solution.py`, and run `python test_public.py` or `pytest` to try it on the examples below. The
mark also depends on private cases, which put every clause to the test"""
_VALUES = "values may be very large or very small."
_TEST_HEAD = '''"""The public examples. Run: python test_public.py"""

import torch

from solution import {name}


def check(name, actual, expected, tolerance):
    assert isinstance(actual, torch.Tensor), f"{{name}} is not a tensor"
    assert actual.shape == expected.shape, f"{{name}} has shape {{list(actual.shape)}}, not {{list(expected.shape)}}"
    assert actual.dtype == expected.dtype, f"{{name}} has dtype {{actual.dtype}}, not {{expected.dtype}}"
    error = (actual.to(torch.complex128) - expected.to(torch.complex128)).abs()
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
    is_small = bool(suite.manifest.get("small"))
    if all(trial.case.is_tiny for trial in suite.trials):
        spec = replace(spec, clauses=tuple(each for each in spec.clauses if each.id != general.REAL_SIZES))
    further = [part for trial in trials[1:] for part in (f"### {trial.case.name}", *example_parts(trial))]
    names = {
        f"test_{number}_{re.sub(r'[^0-9A-Za-z]', '_', x.case.name)}": x for number, x in enumerate(trials, start=1)
    }
    tests = [f"def {name}():\n{textwrap.indent(_test(trial), '    ')}\n" for name, trial in names.items()]
    problem = {
        "task_id": spec.name,
        "entry_point": spec.name,
        "prompt": preamble(spec, _rules_and_examples(spec, trials, is_small)),
    }
    title, *rules = rule_sections(spec, trials)
    how_to = f"{_HOW_TO}{'' if is_small else ', at large sizes too'}."
    contents = {
        "solution.py": starter(spec),
        "README.md": "\n\n".join([title, how_to, *rules, *(["## More examples"] if further else []), *further]) + "\n",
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


def _test(trial: Trial) -> str:
    signature = trial.case.signature
    names = [each.name for each in signature.returned]
    form = {"dict": f"set(result) == {{{', '.join(map(repr, names))}}}"}
    form |= {x: f"isinstance(result, {x}) and len(result) == {len(names)}" for x in ("tuple", "list")}
    lines = [call_code(trial.case), *([f"assert {form[signature.returns]}"] if signature.returns in form else [])]
    for name, (actual, expected, tolerance) in results_code(trial).items():
        actual = f"gradient({actual.removesuffix('.grad')})" if name.startswith(GRADIENT) else actual
        lines.append(f"check({name!r}, {actual}, {expected}, {tolerance})")
    return "\n".join(lines)


def _rules_and_examples(spec: Spec, trials: list[Trial], is_small: bool) -> str:
    rules = [each.rule for each in spec.clauses if each.id not in (general.INTERFACE, general.RETURNS)]
    shown = [trial for trial in trials if not trial.case.cotangents][:2] or trials[:1]
    sections = [("Valid inputs", "\n".join(spec.valid_inputs)), ("Rules", "\n".join(f"- {rule}" for rule in rules))]
    sizes = f"An axis may be 1{' or some thousands long' * (not is_small)}, and {_VALUES}"
    sections += [("Imports", "Only torch, numpy and the standard library."), ("Sizes", sizes)]
    for trial in shown:
        parts = call_code(trial.case), "", "returns, up to rounding:", returned_code(trial), afterwards_code(trial)
        sections.append(("Example", "\n".join(parts).strip()))
    return "".join(f"\n{title}:\n{textwrap.indent(text, '    ')}\n" for title, text in sections)
