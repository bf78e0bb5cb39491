import os
import re
import shutil
import sysconfig
import zipfile
from pathlib import Path

import pytest

from helpers import ROOT, SUITE, cli, python, records

FOLDERS = {"foldspec": "foldspec", **{name: f"foldspec/{name}" for name in ("spec", "oracles", "generators")}}


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_works_outside_the_checkout():
    clutter = shutil.ignore_patterns("__pycache__", *FOLDERS)
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, f"project/{folder}", ignore=clutter)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "project")
    wanted = {
        f"{package}/{path.relative_to(f'project/{folder}')}"
        for folder, package in FOLDERS.items()
        for path in Path("project", folder).rglob("*.*")
    }
    built = python("-m", "build", "--no-isolation", "project")
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(Path("project/dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("foldspec/")} == wanted
        wheel.extractall("installed")

    environment = os.environ | {"PYTHONPATH": str(Path("installed").resolve())}
    assert "installed" in python("-c", "import foldspec.spec; print(foldspec.spec.__file__)", env=environment).stdout
    examples = [shutil.copy(ROOT / "examples" / name, ".") for name in ("buckets_wrong.py", "head_wrong.py")]
    found = records(cli("fuzz", *examples, "--json", env=environment))
    assert all(found[Path(name).name]["diagnosis"]["mistake"] for name in examples)

    # -S leaves out the editable install, whose finder would supply whatever the export lacks.
    assert cli("export", SUITE, "--to", "pytest", "--out", "exported", env=environment).returncode == 0
    environment["PYTHONPATH"] += os.pathsep + sysconfig.get_path("purelib")
    done = python("-S", "exported", ROOT / "examples" / "head_right.py", env=environment)
    assert done.returncode == 0, done.stdout + done.stderr


def test_one_module_holds_every_use_of_torchs_private_interfaces():
    private = re.compile(r"\btorch(?!\.ops\.)[\w.]*\._[A-Za-z]|\._(schema|version|overloadname)\b")
    users = [
        path.name for folder in FOLDERS for path in (ROOT / folder).rglob("*.py") if private.search(path.read_text())
    ]
    assert users == ["torch_private.py"]
