"""A folder of exercises, from `generate` to pass@k."""

import json
from pathlib import Path

import pytest

import foldspec
from foldspec.grading import open_suites
from foldspec.suites import catalogue
from helpers import cli, records, write

DECLARED = (
    "import foldspec\n{}\n@foldspec.exercise({{'x': foldspec.Index('N', below=9)}}{})\ndef {}(x):\n    return {}\n"
)
FEW_CASES = "{}.without_mutants()\n"


def exercise(name, body, before="", more=""):
    return DECLARED.format(before, more, name, body) + FEW_CASES.format(name)


def test_a_fingerprint_follows_what_an_exercise_names():
    file = write("a.py", exercise("a", "x", "from helper import f"))
    prints = []
    for name in ("helper.py", "deeper.py", "notes.md", "b.py"):
        write(name, "import deeper")
        prints.append(catalogue.fingerprint(file, None))
    assert prints[0] != prints[1] == prints[2] == prints[3] != catalogue.fingerprint(file, "small")


@pytest.mark.slow
def test_a_catalogue_is_made_once_and_served_by_one_grader(monkeypatch):
    write("my site/double.py", "\ufeff" + exercise("double", "2 * x", more=", forbid=['mul']").replace("\n", "\r\n"))
    write("my site/more/double_up.py", exercise("double_up", "2 * x + 1"))
    write("my site/broken.py", exercise("broken", "x.nothing"))
    write("my site/helper.py", "raise SystemExit")
    done = cli("generate", "my site", "--out", "suites", "--small")
    assert (done.returncode, "2 suites made, 0 unchanged, 1 failed" in done.stdout) == (2, True), done
    assert "no attribute 'nothing'" in done.stdout
    Path("my site/broken.py").unlink()
    assert "0 suites made, 2 unchanged" in cli("generate", "my site", "--out", "suites", "--small").stdout

    tasks = [("double-1", "x + x"), ("double-1", "x * 2"), ("run/double_up", "x + x + 1"), ("other", "x")]
    write("s.jsonl", "\n".join(json.dumps({"task_id": task, "completion": f"    return {x}"}) for task, x in tasks))
    paths = write("mine.py", "def double_up(x):\n    return x"), write("stray.py", "def f(): ...")
    done = cli("grade", "suites", "s.jsonl", *paths, "--json", "--no-diagnosis")
    assert {name: (each["exercise"], each["verdict"]) for name, each in records(done).items()} == {
        "s.jsonl:1": ("double", "pass"),
        "s.jsonl:2": ("double", "fail"),
        "s.jsonl:3": ("double_up", "pass"),
        "mine.py": ("double_up", "fail"),
        "stray.py": (None, "invalid"),
    }
    assert records(done)["s.jsonl:2"]["score"] == 0
    assert ["mean", "0.7500"] in map(str.split, done.stderr.splitlines())
    assert "another exercise: 1" in done.stderr

    monkeypatch.setattr(open_suites, "_SWELLING", 10**9)
    with foldspec.Grader("suites", diagnosis=False) as grader:
        source = "def double(x): return x + x\ndef double_up(x): return x"
        assert [grader.run(source, exercise=x).passed for x in ("double", "double_up", "double")] == [True, False, True]
        assert list(grader._markers._open) == ["double"]
        for name, cause in ((None, "pass exercise="), ("../suites/double", "has no suite")):
            with pytest.raises(foldspec.FoldspecError, match=cause):
                grader.submit(source, exercise=name)
