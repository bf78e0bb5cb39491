"""A pass means that every standard case was judged."""

import json
from dataclasses import replace

import numpy as np
import pytest

import foldspec
from foldspec.definition.signature import size_of
from foldspec.exporting.gradescope import results
from foldspec.grading.marking import Marker
from foldspec.judging.budget import TimeBudget
from foldspec.reporting import tables
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import MEMORY_BYTES, Policy
from foldspec.runner.submission import from_source
from foldspec.suites.storage import read_suite
from helpers import BUCKETS, HEAD, clauses, cli, doing, edited, function_of, python, reference, write

AT_SIZE = "if logits.numel() > 3000:\n        "
SHORT_OF_MEMORY = doing(HEAD, f"{AT_SIZE}raise MemoryError")


@pytest.fixture(scope="module")
def grade(small_suite):
    opened = read_suite(small_suite)
    suite = replace(opened, spec=replace(opened.spec, signature=opened.signature))
    with Launcher(Policy(confined=True, torch_only=True, cpu_seconds=0.5)) as launcher:
        yield lambda source, *waived: Marker(launcher, suite, waived).grade(from_source("a", source))


@pytest.mark.parametrize(
    ("statement", "shortage"),
    [
        ("raise MemoryError", "memory"),
        ("torch.empty(2**40)", "memory"),
        ("while True: pass", "time"),
        ("import time; time.sleep(600)", "time"),
        ("import time; time.sleep(0.5)", "time"),
        (
            "import time; clock, time.thread_time = time.process_time, lambda: 0.0; end = clock() + 0.3\n"
            "        while clock() < end: pass",
            "time",
        ),
    ],
    ids=["claims", "allocates", "spins", "sleeps", "naps", "stops-the-clock"],
)
def test_what_does_not_fit_is_incomplete_and_loses_one_clause(grade, statement, shortage):
    report = grade(doing(HEAD, AT_SIZE + statement))
    assert (report.verdict, report.passed, clauses(report)) == ("incomplete", False, ["real-sizes"])
    assert [clause for clause, (earned, has) in report.points.items() if earned < has] == ["real-sizes"]
    assert "right as far as it got" in report.failures[0].message
    assert f"did not fit its {shortage} and went unjudged, the smallest at B=" in report.failures[0].message


def test_a_clock_that_races_spares_no_case(grade):
    racing = "import itertools, time\nticks = itertools.count()\ntime.thread_time = lambda: 1e3 * next(ticks)\n"
    assert grade(racing + doing(HEAD, f"{AT_SIZE}loss = loss + 1")).verdict == "fail"


def test_a_waiver_excuses_slow_code_and_no_wrong_value(grade):
    slow, wrong = (grade(x, "real-sizes") for x in (SHORT_OF_MEMORY, doing(HEAD, f"{AT_SIZE}loss = loss + 1")))
    assert (slow.verdict, slow.score, "went unjudged" in slow.notes[0]) == ("pass", 1, True)
    assert (wrong.verdict, wrong.score < 1) == ("fail", True)


@pytest.mark.parametrize(("error", "verdict"), [(0, "incomplete"), (1, "fail")])
def test_outputs_are_judged_although_backward_runs_short(grade, error, verdict):
    hook = "logits.register_hook(lambda _: torch.empty(2**40))"
    source = doing(HEAD, f"if logits.numel() > 3000 and logits.requires_grad:\n        {hook}; loss = loss + {error}")
    assert grade(source).verdict == verdict


def test_every_view_of_it_is_a_failure(grade):
    report = grade(SHORT_OF_MEMORY)
    rows = [tables.Row.of(replace(from_source("a", ""), extra={"task_id": "t"}), report)]
    assert tables.summary(rows, "").count("0.0000") == 1
    assert '<failure type="incomplete"' in tables.junit_text(rows, HEAD)
    public, private = results(report)["tests"]
    assert (public["status"], private["status"], round(private["score"])) == ("passed", "failed", 9)


@pytest.mark.slow
def test_grade_and_the_pytest_export_end_with_status_1(small_suite):
    solution = write("a.py", SHORT_OF_MEMORY.replace('structure["labels"]', 'activations["labels"]'))
    done = cli("grade", small_suite, solution, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "incomplete")
    cli("export", small_suite, "--to", "pytest", "--out", "exported")
    done = python("exported", solution)
    assert (done.returncode, "1 failed" in done.stdout, "::real-sizes" in done.stdout) == (1, True, True)


@pytest.mark.slow
def test_fuzz_is_incomplete_for_a_standard_case_alone(fuzz):
    report = fuzz(doing(HEAD, "if len(str(len(table))) > 2:\n        raise MemoryError"))
    assert (report.verdict, bool(report.largest)) == ("incomplete", True)
    report = fuzz(doing(HEAD, "if labels.shape[1] > 20000:\n        raise MemoryError"), extra=True)
    assert (report.verdict, "extra case" in " ".join(report.notes)) == ("pass", True)


def test_one_case_that_runs_short_does_not_match(campaign):
    with pytest.raises(AssertionError, match="ran out of memory"):
        foldspec.assert_matches(function_of(HEAD, doing(HEAD, "raise MemoryError")), campaign.plan(HEAD).cases.large[0])


@pytest.mark.parametrize(
    ("exercise", "axes"), [(BUCKETS, "FF"), (HEAD, "LL"), (HEAD, "BLCC")], ids=["identity", "shift", "broadcast"]
)
def test_four_such_tensors_fit_every_standard_case(campaign, exercise, axes):
    cases = campaign.plan(exercise).cases
    sizes = (size_of(axes, case.sizes) * np.dtype(case.dtype).itemsize for case in cases.large + cases.long)
    assert 4 * max(sizes) < MEMORY_BYTES


@pytest.mark.parametrize(("seconds_per_element", "fits"), [(5e-7, True), (2e-5, False)])
def test_the_budget_grows_with_the_work(campaign, seconds_per_element, fits):
    budget, cases = TimeBudget(10), campaign.plan(HEAD).cases
    for case in filter(budget.allows, cases.large):
        budget.charge([case], seconds_per_element * case.elements)
    assert (budget.allows(cases.large[0]), budget.allows(cases.first[0])) == (fits, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("table[tokens]", "table.float()[tokens].to(table.dtype)"),
        ("shifted.exp()", "shifted.float().exp().to(u.dtype)"),
    ],
    ids=["copy", "underflow"],
)
def test_float32_inside_breaks_float64_accuracy_alone(grade, old, new):
    source = edited(HEAD, old, new)
    assert (clauses(grade(source)), grade(source, "float64-accuracy").verdict) == (["float64-accuracy"], "pass")
    assert grade(reference(HEAD)).passed
