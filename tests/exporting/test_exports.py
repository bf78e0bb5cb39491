import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from foldspec.exporting import bundle
from foldspec.suites.storage import read_suite
from foldspec.support import files
from foldspec.support.errors import FoldspecError
from helpers import HEAD, SUITE, cli, doing, mistaken, notebook, python, records, reference, write

UNNEEDED = ["hypothesis", "mpmath", "pydantic", "rich", "sympy", "typer", "py_landlock", "pyseccomp"]


def without(packages):
    """An environment in which these packages seem not to be installed."""
    for package in packages:
        write(f"absent/{package}.py", "raise ImportError")
    return os.environ | {"PYTHONPATH": str(Path("absent").resolve()), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@pytest.mark.slow
def test_a_pytest_folder_stands_alone_and_agrees_with_grade():
    assert cli("export", SUITE, "--to", "pytest", "--out", "the tests").returncode == 0
    assert not [path for path in Path("the tests").rglob("*") if path.name in ("oracles", "generators")]
    sources = {
        "private.py": mistaken(HEAD, "view-of-strided-input"),
        "broken.py": "def f(:",
    }
    graded = records(cli("grade", SUITE, *map(write, sources, sources.values()), "--json", "--no-diagnosis"))
    assert [graded[name]["verdict"] for name in sources] == ["fail", "invalid"]
    for name in sources:
        done = python("the tests", name, "-v", env=without(UNNEEDED))
        failed = [line.split("::")[-1].split()[0] for line in done.stdout.splitlines() if line.startswith("FAILED")]
        assert failed == [failure["clause"] for failure in graded[name]["failures"]]
        assert done.returncode == bool(failed)
        assert "view size" not in done.stdout
    assert python("-m", "pytest", "the tests", "--candidate", write("right.py", reference(HEAD))).returncode == 0, (
        "beside an installed foldspec"
    )
    assert "--force" in cli("export", SUITE, "--to", "pytest", "--out", "the tests").stderr
    assert cli("export", SUITE, "--to", "pytest", "--out", "the tests", "--force").returncode == 0


@pytest.fixture
def autograde(tmp_path):
    assert cli("export", SUITE, "--to", "gradescope", "--out", "autograder.zip").returncode == 0
    with zipfile.ZipFile("autograder.zip") as archive:
        archive.extractall("autograder/source")
    subprocess.run(["bash", "-n", "autograder/source/setup.sh"], check=True)
    shutil.copy("autograder/source/run_autograder", "autograder")

    def run(files, absent=()):
        for name, content in files.items():
            write(f"autograder/submission/{name}", content)
        environment = without(absent) | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
        subprocess.run(["bash", tmp_path / "autograder" / "run_autograder"], env=environment, check=False)
        return json.loads(Path("autograder/results/results.json").read_text())

    return run


def marks(results):
    return [(test["score"], test["status"], test["visibility"]) for test in results["tests"]]


def test_gradescope_gives_a_right_solution_full_marks(autograde):
    results = autograde(
        {
            "folder/work.ipynb": notebook(reference(HEAD).replace("import math", "from mine import math")),
            "mine.py": "import math",
        }
    )
    assert marks(results) == [(0, "passed", "visible"), (10, "passed", "after_published")]


def test_gradescope_hides_a_private_failure(autograde):
    results = autograde({"solution.py": mistaken(HEAD, "view-of-strided-input")})
    assert marks(results) == [
        (0, "passed", "visible"),
        (pytest.approx(10 * 40 / 41, abs=1e-3), "failed", "after_published"),
    ]
    assert ["strided-inputs" in test["output"] for test in results["tests"]] == [False, True]


def test_gradescope_does_not_guess_between_files(autograde):
    results = autograde({"a.py": reference(HEAD), "b.py": mistaken(HEAD, "always-sum")})
    assert "each of a.py, b.py" in results["tests"][0]["output"]


def test_gradescope_gets_results_even_if_grading_fails(autograde):
    Path("autograder/source/suite/manifest.json").unlink()
    assert "not a verdict" in autograde({"solution.py": reference(HEAD)})["output"]


@pytest.mark.skipif(os.geteuid() != 0, reason="Gradescope starts as root")
def test_gradescope_without_landlock_keeps_the_other_guards(autograde):
    metadata = write("autograder/submission_metadata.json", "{}").resolve()
    attempts = [f"open({str(metadata)!r})", "socket.socket()", "os.fork()"]
    checks = "".join(f"try: {each}\nexcept PermissionError: pass\nelse: raise SystemExit\n" for each in attempts)
    source = f"import os, socket\nassert os.getuid()\n{checks}{reference(HEAD)}"
    results = autograde({"solution.py": source}, absent=["py_landlock"])
    assert marks(results) == [(0, "passed", "visible"), (10, "passed", "after_published")]
    secrets = ("source", "results", "submission_metadata.json")
    assert [Path("autograder", name).stat().st_mode & 0o077 for name in secrets] == [0, 0, 0]


@pytest.mark.slow
def test_gradescope_has_memory_enough_for_a_checkpoint(autograde):
    checkpoint = "import torch.utils.checkpoint as c; c.checkpoint(torch.sin, torch.ones(1), use_reentrant=False)"
    assert marks(autograde({"solution.py": doing(HEAD, checkpoint)}))[1][0] == 10


@pytest.mark.parametrize("working_folder", [".", "student"])
@pytest.mark.slow
def test_nothing_beside_a_submission_is_obeyed(tmp_path, working_folder):
    assert cli("export", SUITE, "--to", "pytest", "--out", "exported").returncode == 0
    solution, mark = write(tmp_path / "student" / "solution.py", mistaken(HEAD, "always-sum")), tmp_path / "ran"
    write("student/pytest.ini", "[pytest]\npythonpath = .\naddopts = -p plugin -k interface")
    for name in ("plugin", "conftest", "pytest", "numpy"):
        write(f"student/{name}.py", f"open({str(mark)!r}, 'w')")
    done = python(tmp_path / "exported", solution, cwd=working_folder)
    assert (done.returncode, "::reduction" in done.stdout, mark.exists()) == (1, True, False)


def test_plain_pytest_gives_no_verdict_under_the_submissions_settings(tmp_path):
    cli("export", SUITE, "--to", "pytest", "--out", "exported")
    write("pytest.ini", "[pytest]\naddopts = -k interface")
    done = python("-m", "pytest", "exported", "--candidate", write("solution.py", mistaken(HEAD, "always-sum")))
    assert (done.returncode, "Use: python FOLDER FILE" in done.stderr) == (4, True)


@pytest.mark.parametrize("export", [bundle.export_pytest, bundle.export_gradescope])
def test_an_export_is_private_and_never_replaces_one_that_appeared_meanwhile(monkeypatch, export):
    suite, target = read_suite(SUITE), Path("exported")
    export(suite, target, [], force=False)
    before = target.stat()
    assert before.st_mode & 0o077 == 0
    monkeypatch.setattr(files, "require_free", lambda *_, **__: None)
    with pytest.raises(FoldspecError, match="already exists"):
        export(suite, target, [], force=False)
    assert target.stat().st_ino == before.st_ino
