"""Setting up the Makefile's environment, against an index on loopback and without running pip."""

import socket
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from helpers import ROOT, write
from tools import environment


@pytest.fixture
def commands(monkeypatch):
    ran = []
    monkeypatch.setattr(environment, "_run", lambda command: ran.append(" ".join(command)))
    return ran


def test_the_cpu_build_is_taken_where_its_index_answers(commands, tmp_path):
    write("cpu/torch/index.html", "")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        index = f"http://127.0.0.1:{server.server_port}/cpu"
        environment.main("venv", "pins.txt", index)
    assert [each.partition("-c pins.txt ")[2] for each in commands[1:]] == [
        f"--no-deps --index-url {index} torch",
        "-e .",
    ]


@pytest.mark.parametrize("hangs", [False, True])
def test_elsewhere_it_says_what_will_be_downloaded(commands, capsys, monkeypatch, hangs):
    monkeypatch.setattr(environment, "_PROBE_SECONDS", 0.05)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if hangs:
            listener.listen()
        environment.main("venv", "pins.txt", f"http://127.0.0.1:{listener.getsockname()[1]}")
    assert "several GB" in capsys.readouterr().out
    assert [each.partition("-c pins.txt ")[2] for each in commands[1:]] == ["-e ."]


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
