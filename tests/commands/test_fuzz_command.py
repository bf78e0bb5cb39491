import os
import pty
import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import pytest

import foldspec
from foldspec.runner.sandbox import confinement
from helpers import BUCKETS, HEAD, ROOT, cli, doing, function_of, mistaken, python, records, reference, write

UNRULY = {
    "prints.py": ("import os; os.write(1, b'{\\n'); print('noise'); indices = indices + 1", "fail", "indices["),
    "exits.py": ("import sys; sys.exit(0)", "fail", "SystemExit"),
    "vanishes.py": ("import os; os._exit(0)", "fail", "exited with status 0"),
    "crashes.py": ("import ctypes; ctypes.string_at(0)", "fail", "Segmentation fault"),
    "spins.py": ("while True: pass", "timeout", "CPU time"),
    "sleeps.py": ("import time; time.sleep(600)", "timeout", "waiting"),
    "hogs.py": ("torch.ones(2**33, dtype=torch.uint8)", "fail", "allocate"),
}


@pytest.mark.slow
def test_unruly_candidates_get_their_verdicts_and_disturb_nothing():
    paths = [write(name, doing(BUCKETS, statement)) for name, (statement, _, _) in UNRULY.items()]
    done = cli("fuzz", *paths, "--json", "--cpu-limit", 1, "--seed", 1)
    found = records(done)
    assert (done.returncode, done.stderr) == (1, "")
    for name, (_, verdict, cause) in UNRULY.items():
        assert found[name]["verdict"] == verdict
        assert cause in "".join(failure["message"] for failure in found[name]["failures"])
        assert {"candidate", "exercise", "verdict", "failures", "diagnosis"} <= found[name].keys()


@pytest.mark.slow
def test_the_printed_seed_replays_the_run():
    write("wrong.py", mistaken(BUCKETS, "float32-inside"))
    first = cli("fuzz", "wrong.py")
    assert first.returncode == 1
    assert cli("fuzz", "wrong.py", "--seed", first.stdout.split()[-1]).stdout == first.stdout


@pytest.mark.slow
def test_a_missing_file_is_a_usage_fault_and_the_others_are_still_checked():
    done = cli("fuzz", "absent.py", write("wrong.py", mistaken(BUCKETS, "mask-ignored")), "--json")
    assert done.returncode == 2
    assert "does not exist" in records(done)["absent.py"]["failures"][0]["message"]
    assert records(done)["wrong.py"]["verdict"] == "fail"


@pytest.mark.slow
def test_time_goes_on_to_ever_larger_cases(fuzz, monkeypatch):
    clock = SimpleNamespace(monotonic=count().__next__)
    for module in ("campaign", "search"):
        monkeypatch.setattr(f"foldspec.fuzzing.{module}.time", clock)
    monkeypatch.setattr(
        "foldspec.fuzzing.feedback.Feedback.at_about", lambda self, elements: asked.append(elements) or []
    )
    asked = []
    assert fuzz(reference(BUCKETS), seconds=30).cases["aimed"].ran > 200
    assert asked == [2**20, 2**21]


def test_a_terminal_gets_progress():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "foldspec", "fuzz", write("empty.py", ""), "--json"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, text=True, env=os.environ | {"TERM": "xterm"}, check=False
    )
    assert b"Fuzzing" in os.read(ours, 4096)
    assert records(done)["empty.py"]["verdict"] == "invalid"


def test_only_waivable_clauses_can_be_waived():
    done = cli("fuzz", write("right.py", reference(HEAD)), "--waive", "reduction")
    assert done.returncode == 2
    assert "reduction cannot be waived" in done.stderr


def test_help_and_plain_explain_load_nothing_heavy():
    for arguments in (["--help"], ["explain"], ["explain", HEAD]):
        imported = {
            line.split("|")[-1].strip()
            for line in python("-X", "importtime", "-m", "foldspec", *arguments).stderr.splitlines()
        }
        assert "typer" in imported
        assert not imported & {"torch", "hypothesis", "sympy", "mpmath"}


@pytest.mark.slow
def test_python_interface_checks_callables():
    # The guide's example passes a right one.
    wrong = function_of(BUCKETS, mistaken(BUCKETS, "token-ignores-chain"))
    with pytest.raises(AssertionError, match="token-ignores-chain"):
        foldspec.assert_conforms(wrong, seed=1)
    with pytest.raises(foldspec.FoldspecError, match="exercise="):
        foldspec.fuzz(lambda **arguments: wrong(**arguments))
    assert not foldspec.fuzz(lambda **arguments: wrong(**arguments), exercise=BUCKETS)


@pytest.mark.slow
def test_fuzz_says_when_it_cannot_confine(monkeypatch):
    monkeypatch.setattr(confinement, "obstacle", lambda: "the kernel does not offer Landlock")
    report = foldspec.fuzz(write("wrong.py", mistaken(BUCKETS, "mask-ignored")))
    assert report.verdict == "fail"
    assert "It was not fully confined: the kernel does not offer Landlock." in report.notes


@pytest.mark.slow
def test_pytest_has_one_test_for_each_clause(tmp_path):
    wrong = write(tmp_path / "wrong.py", mistaken(BUCKETS, "entity-flag-inverted"))
    write("work/conftest.py", (ROOT / "conftest.py").read_text())
    done = python("-m", "pytest", "--candidate", wrong, "-v", cwd="work")
    assert done.returncode == 1
    for outcome in ("::same-entity FAILED", "::residue-bucket PASSED", "::embedding SKIPPED", "entity-flag-inverted"):
        assert outcome in done.stdout
