"""Setting up the Makefile's environment, without running pip."""

import subprocess
from pathlib import Path

import pytest

from helpers import ROOT, write
from tools import environment


@pytest.mark.parametrize("is_reached", [True, False])
@pytest.mark.parametrize(("index", "source"), [("pytorch", "--torch-backend cpu"), ("URL", "--default-index URL")])
def test_the_cpu_build_comes_first_and_a_fallback_is_announced(monkeypatch, capsys, index, source, is_reached):
    ran = []

    def run(command):
        ran.append(" ".join(command).partition("-c pins.txt ")[2])
        if command[-1] == "torch" and not is_reached:
            raise subprocess.CalledProcessError(2, "uv")

    monkeypatch.setattr(environment, "_run", run)
    environment.main("venv", "pins.txt", index)
    assert ran[1:] == ["uv", f"--no-deps {source} torch", "-e ."]
    assert ("several GB" in capsys.readouterr().out) != is_reached


@pytest.mark.parametrize("error", [subprocess.CalledProcessError(1, "pip"), KeyboardInterrupt()])
@pytest.mark.parametrize("was_there", [False, True])
def test_a_failure_removes_only_what_it_made(monkeypatch, error, was_there):
    def fail(_):
        write("venv/pyvenv.cfg", "")
        raise error

    monkeypatch.setattr(environment, "_run", fail)
    if was_there:
        Path("venv").mkdir()
    with pytest.raises(SystemExit, match="venv could not be set up"):
        environment.main("venv", "pins.txt", "")
    assert Path("venv").exists() == was_there


def test_an_old_python_is_named_before_anything_is_made(tmp_path):
    old = write(tmp_path / "python", '#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.18')
    old.chmod(0o755)
    settings = [f"PYTHON={old}", f"VENV={tmp_path / 'venv'}", "TORCH_INDEX="]
    done = subprocess.run(["make", "-C", ROOT, "demo", *settings], capture_output=True, text=True, check=False)
    assert f"needs Python 3.11 or later, and {old} is Python 3.9.18." in done.stderr
    assert (done.returncode, Path("venv").exists()) == (2, False)
