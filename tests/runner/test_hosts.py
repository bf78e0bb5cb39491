"""Grading on hosts that have an older kernel, fewer guards or other packages."""

from importlib import metadata, util

import pytest

from foldspec.grading.marking import Marker
from foldspec.runner.inside.dependencies import Lookups
from foldspec.runner.sandbox import confinement, protection
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import from_source
from foldspec.suites.storage import read_suite
from foldspec.support.errors import FoldspecError
from helpers import HEAD, SUITE, python, reference, write

# A ruleset that handles only the rights of an older version gets that version's behaviour from the kernel.
UNDER_AN_OLD_LANDLOCK = """
import ctypes, os, sys, py_landlock
from pathlib import Path
from foldspec.runner.sandbox import confinement

py_landlock.get_abi_version = py_landlock.landlock.get_abi_version = lambda: int(sys.argv[1])
assert not confinement.obstacle()
guards = confinement.FileGuard([Path("readable")], []), confinement.CallGuard()
guards[0].enter(Path("scratch"), [], [])
if sys.argv[2] == "both":
    guards[1].enter()
attempts = {
    "read-only": lambda path: os.open(path, os.O_RDONLY | os.O_TRUNC),
    "no-access": lambda path: os.open(path, os.O_ACCMODE | os.O_TRUNC),
    "write": lambda path: open(path, "w"),
    "update": lambda path: open(path, "w+"),
    "truncate": lambda path: os.truncate(path, 0),
    "ftruncate": lambda path: os.ftruncate(os.open(path, os.O_RDONLY), 0),
    "creat": lambda path: ctypes.CDLL(None).creat(path.encode(), 0o600),
}
for name, attempt in attempts.items():
    for folder in ("readable", "secret", "scratch"):
        try:
            attempt(f"{folder}/{name}")
        except OSError:
            pass
"""
ATTEMPTS = ("read-only", "no-access", "write", "update", "truncate", "ftruncate", "creat")


def emptied(version, guards):
    files = [write(f"{folder}/{name}", "42") for folder in ("readable", "secret", "scratch") for name in ATTEMPTS]
    done = python("-c", UNDER_AN_OLD_LANDLOCK, version, guards)
    assert done.returncode == 0, done.stderr
    return {str(file) for file in files if not file.read_text()}


@pytest.mark.parametrize("version", [1, 2])
def test_seccomp_stops_the_truncation_that_an_old_landlock_allows(version):
    assert {"readable/read-only", "secret/no-access", "secret/truncate"} <= emptied(version, "landlock")
    assert emptied(version, "both") == {"scratch/write", "scratch/update"}


@pytest.fixture
def lacking(monkeypatch):
    def lack(*guards):
        for guard in guards:
            monkeypatch.setattr(confinement, f"obstacle_to_{guard}", lambda: "a guard is missing")

    return lack


@pytest.mark.parametrize(
    ("guard", "open_to", "closed_to"),
    [("files", "read your files", "network"), ("calls", "network", "read your files")],
)
def test_one_guard_is_kept_only_when_asked_for_and_the_gap_is_named(lacking, guard, open_to, closed_to):
    assert protection.warning("partial") is None
    lacking(guard)
    with pytest.raises(FoldspecError, match=f"--partial-sandbox .*{open_to}"):
        protection.require(True)
    protection.require("partial")
    assert (open_to in protection.warning("partial"), closed_to in protection.warning("partial")) == (True, False)
    assert all(each in protection.warning(False) for each in (open_to, closed_to, "--partial-sandbox"))


def test_an_old_landlock_alone_is_said_to_allow_truncation(lacking, monkeypatch):
    lacking("calls")
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 2)
    assert "empty your files" in protection.warning("partial")


def test_without_any_guard_only_no_sandbox_grades(lacking):
    lacking("files", "calls")
    for sandbox in (True, "partial"):
        with pytest.raises(FoldspecError, match=r"Grade on Linux.*--no-sandbox"):
            protection.require(sandbox)
    protection.require(False)
    assert "--partial-sandbox" not in protection.warning(False)


def distribution(name, *modules, requires=()):
    lines = [f"Name: {name}", "Version: 1.0", *(f"Requires-Dist: {each}" for each in requires)]
    write(f"site/{name}-1.0.dist-info/METADATA", "\n".join(lines))
    write(f"site/{name}-1.0.dist-info/RECORD", "".join(f"{each},,\n" for each in modules))


def test_what_a_package_looks_for_is_allowed_with_its_requirements(monkeypatch):
    distribution("seen", "seen_as/__init__.py", "../../bin/tool", requires=["Needed>=1", 'docs; extra == "docs"'])
    distribution("needed", "one.py", "_two.cpython-311-x86_64-linux-gnu.so", "__pycache__/one.pyc", requires=["seen"])
    distribution("docs", "docs.py")
    distribution("stranger", "stranger.py")
    monkeypatch.syspath_prepend("site")
    lookups = Lookups()
    before = lookups.packages()
    with lookups.noting():
        metadata.version("seen")
        util.find_spec("probed")
    assert lookups.packages() - before == {"seen_as", "one", "_two", "probed"}


def test_a_package_that_torch_has_seen_can_be_imported_when_grading(tmp_path, monkeypatch):
    distribution("optree", "optree/__init__.py")
    distribution("stranger", "stranger.py")
    write("site/optree/__init__.py", "two = 2")
    stranger = write(tmp_path / "site" / "stranger.py", "two = 2")
    monkeypatch.setenv("PYTHONPATH", str(stranger.parent))
    codes = ["import optree; optree.two + 0", "import stranger; stranger.two()", f"open({str(stranger)!r})"]
    with Launcher(Policy(confined=True, torch_only=True)) as launcher:
        marker = Marker(launcher, read_suite(SUITE))
        seen, *others = (marker.run(from_source("a", f"{code}\n{reference(HEAD)}")) for code in codes)
    assert seen.passed, seen
    assert "No module named 'stranger'" in others[0].failures[0].message
    assert "PermissionError" in others[1].failures[0].message
