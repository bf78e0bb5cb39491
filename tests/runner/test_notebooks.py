"""A notebook is judged by its function as last defined, whatever else it holds."""

import textwrap

import pytest

from foldspec.grading.marking import Marker
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import read_submission
from foldspec.suites.storage import read_suite
from helpers import HEAD, SUITE, doing, mistaken, notebook, reference, write

RIGHT, WRONG = reference(HEAD), mistaken(HEAD, "always-sum")
PROMPTED = "".join(f"{'... ' if line[:1] in ' )' else '>>> '}{line}\n" for line in RIGHT.splitlines()[2:])


@pytest.fixture(scope="module")
def grade():
    with Launcher(Policy(confined=True, torch_only=True, cpu_seconds=2)) as launcher:
        grader = Marker(launcher, read_suite(SUITE))
        yield lambda name, content: grader.grade(read_submission(write(name, content)))


RIGHT_NOTEBOOKS = {
    "missing-packages": ["from google.colab import drive\ndrive.mount('x')", "import otter, math", RIGHT, "plt.plot()"],
    "magics": ["%%bash\necho no", "!pip install \\\n  torch\n%matplotlib inline\ntorch.where?", f"%%time\n{RIGHT}"],
    "names-from-magics": [
        "%time two = 2\nfiles = !ls\nhalf = %time 1 / two\n%timeit -n 1 -r 1 files",
        RIGHT.replace("math.sqrt(2))) / 2", "math.sqrt(two))) * half + len(files)"),
    ],
    "shell-words": ["ls", "pwd", "cd somewhere else", "get_ipython().kernel", RIGHT],
    "drafts": [WRONG, "def other(:", "1 / 0\nexit()", f"open('data.csv')\n{RIGHT}", "raise SystemExit"],
    "too-long": ["while True: pass", RIGHT, "import time\ntime.sleep(600)", "input()"],
    "written": [WRONG, f"%%writefile solution.py\n{RIGHT}", "!foldspec fuzz solution.py"],
    "written-and-imported": [f"%%writefile mine.py\n{RIGHT}", f"from mine import {HEAD}"],
    "indented": [textwrap.indent(RIGHT, "    ")],
    "prompts": [PROMPTED],
    "future": ["from __future__ import annotations", RIGHT.replace("eps: float", "eps: Undefined")],
    "await": ["import asyncio\ntwo = await asyncio.sleep(0.01, 2)", RIGHT.replace("sqrt(2)", "sqrt(two)")],
    "foldspec": [RIGHT, f"import foldspec\nfoldspec.fuzz({HEAD})"],
    "modulo": ["two = (5\n% 3)", RIGHT.replace("sqrt(2)", "sqrt(two)")],
}


@pytest.mark.parametrize("name", RIGHT_NOTEBOOKS)
def test_a_right_function_passes(grade, name):
    report = grade("work.ipynb", notebook(*RIGHT_NOTEBOOKS[name]))
    assert report.passed, report


def test_what_was_skipped_is_noted_under_fuzz_too(fuzz):
    report = fuzz(notebook("x = 1\nfrom google.colab import drive", RIGHT), "work.ipynb")
    assert report.passed
    assert report.notes[0].startswith("Skipped cell 2, line 2: ModuleNotFoundError")


@pytest.mark.parametrize("last", [f"import asyncio\nawait asyncio.sleep(0)\n{WRONG}", f"%%writefile a.py\n{WRONG}"])
def test_the_last_definition_counts(grade, last):
    assert grade("work.ipynb", notebook(RIGHT, last)).verdict == "fail"


@pytest.mark.parametrize(
    "last",
    [
        f"{WRONG}\n)",
        WRONG.replace("def masked", "@undefined\ndef masked"),
        f"from course import {HEAD}",
        f"{HEAD} = undefined({HEAD})",
        f"if undefined:\n{textwrap.indent(WRONG, '  ')}",
        f"%%time\n{WRONG}\n)",
        f"%%writefile a.py\n{WRONG}\n)",
    ],
    ids=range(7),
)
def test_an_earlier_draft_never_stands_in(grade, last):
    report = grade("work.ipynb", notebook(RIGHT, last))
    assert report.verdict == "invalid"
    assert f"The last definition of {HEAD} did not run" in report.failures[0].message


def test_an_import_that_is_not_allowed_fails_only_when_it_is_used(grade):
    imports = "import matplotlib.pyplot as plt, cmath\nfrom jaxtyping import Float\n"
    fallback = "try:\n    import einops\nexcept ImportError:\n    einops = None\nassert einops is None\n"
    unused = "def show(x: Float[int, 'b'] | None): plt.show()\n"
    assert grade("solution.py", imports + fallback + unused + doing(HEAD, "cmath.pi")).passed
    (failure,) = grade("solution.py", imports + doing(HEAD, "plt.show()")).failures
    assert "No module named 'matplotlib'. When grading, only" in failure.message


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.py", b"# coding: punycode\n" + b"a" * (2**21 - 99)), ("a.ipynb", b'{"cells": [' + b"{}," * 10**6 + b"{}]}")],
    ids=["punycode", "empty-objects"],
)
def test_a_file_that_is_dear_to_read_costs_only_its_own_process(grade, name, content):
    assert read_submission(write(name, content)).content == content
    assert grade(name, content).verdict in ("invalid", "timeout")
