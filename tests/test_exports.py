import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from helpers import HEAD, STORED_SUITE, cli, mistaken, notebook, python, records, reference, write

UNNEEDED = ["hypothesis", "mpmath", "pydantic", "rich", "sympy", "typer", "py_landlock", "pyseccomp"]


def without(packages):
    """An environment in which these packages seem not to be installed."""
    for package in packages:
        write(f"absent/{package}.py", "raise ImportError")
    return os.environ | {"PYTHONPATH": str(Path("absent").resolve()), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def test_a_pytest_folder_stands_alone_and_agrees_with_grade():
    assert cli("export", STORED_SUITE, "--to", "pytest", "--out", "the tests").returncode == 0
    assert not [path for path in Path("the tests").rglob("*") if path.name in ("oracles", "generators")]
    sources = {
        "right.py": reference(HEAD),
        "private.py": mistaken(HEAD, "view-of-strided-input"),
        "broken.py": "def f(:",
    }
    graded = records(cli("grade", STORED_SUITE, *map(write, sources, sources.values()), "--json", "--no-diagnosis"))
    assert [graded[name]["verdict"] for name in sources] == ["pass", "fail", "invalid"]
    for name in sources:
        done = python("-m", "pytest", "the tests", "--candidate", name, "-v", env=without(UNNEEDED))
        failed = [line.split("::")[-1].split()[0] for line in done.stdout.splitlines() if line.startswith("FAILED")]
        assert failed == [failure["clause"] for failure in graded[name]["failures"]]
        assert done.returncode == bool(failed)
        assert "view size" not in done.stdout
    assert python("-m", "pytest", "the tests", "--candidate", "right.py").returncode == 0, (
        "beside an installed foldspec"
    )
    assert "--force" in cli("export", STORED_SUITE, "--to", "pytest", "--out", "the tests").stderr
    assert cli("export", STORED_SUITE, "--to", "pytest", "--out", "the tests", "--force").returncode == 0


@pytest.fixture
def autograde(tmp_path):
    assert cli("export", STORED_SUITE, "--to", "gradescope", "--out", "autograder.zip").returncode == 0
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
    results = autograde({"folder/work.ipynb": notebook(reference(HEAD)), "notes.py": ""})
    assert marks(results) == [(1, "passed", "visible"), (9, "passed", "hidden")]


def test_gradescope_hides_a_private_failure(autograde):
    results = autograde({"solution.py": mistaken(HEAD, "view-of-strided-input")})
    assert marks(results) == [(1, "passed", "visible"), (0, "failed", "hidden")]
    assert ["strided-inputs" in test["output"] for test in results["tests"]] == [False, True]


def test_gradescope_does_not_guess_between_files(autograde):
    results = autograde({"a.py": reference(HEAD), "b.py": reference(HEAD)})
    assert "Found: a.py, b.py" in results["tests"][0]["output"]


def test_gradescope_gets_results_even_if_grading_fails(autograde):
    Path("autograder/source/suite/manifest.json").unlink()
    assert "not a verdict" in autograde({"solution.py": reference(HEAD)})["output"]


@pytest.mark.skipif(os.geteuid() != 0, reason="Gradescope starts as root")
def test_gradescope_without_landlock_runs_as_another_user(autograde):
    results = autograde({"solution.py": f"import os\nassert os.getuid()\n{reference(HEAD)}"}, absent=["py_landlock"])
    assert marks(results) == [(1, "passed", "visible"), (9, "passed", "hidden")]
    assert [Path("autograder", name).stat().st_mode & 0o077 for name in ("source", "results")] == [0, 0]
