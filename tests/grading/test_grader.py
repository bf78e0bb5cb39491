import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

import foldspec
from helpers import HEAD, ROOT, SUITE, cli, doing, mistaken, records, reference, write

RIGHT, WRONG = reference(HEAD), mistaken(HEAD, "always-sum")


@pytest.fixture(scope="module")
def grader():
    with foldspec.Grader(SUITE) as opened:
        yield opened


def test_run_gives_each_public_example_as_data(grader):
    report = grader.run("print('loading')\n" + doing(HEAD, "print(mode); loss = loss / (mode == 'masked')"))
    first, second = json.loads(json.dumps(report.as_dict(), allow_nan=False))["examples"][:2]
    assert (first["name"], first["passed"], first["printed"]) == ("worked-example", False, "loading\ncausal\n")
    assert (first["expected"]["loss"], first["actual"]["loss"]) == (pytest.approx(2.126928), "inf")
    assert (second["passed"], list(report.cases), len(report.examples)) == (True, ["public"], 7)


@pytest.mark.slow
def test_submit_gives_what_grade_does(grader):
    path = write("wrong.py", WRONG)
    assert (
        json.loads(json.dumps(grader.submit(path).as_dict()))
        == records(cli("grade", SUITE, path, "--json"))["wrong.py"]
    )


def test_the_outputs_are_not_called_right_if_a_private_case_alone_shows_them_wrong(grader):
    gradient = "embeddings = embeddings + 2 * (embeddings - embeddings.detach())"
    marked = next(trial.case for trial in grader.suite.trials if trial.private)["hidden"].item(0)
    alone, both = (
        " ".join(grader.submit(doing(HEAD, gradient + more)).observations)
        for more in ("", f"; logits = logits + (hidden.flatten()[0].item() == {marked})")
    )
    assert "The outputs are right" in alone
    assert both == "The first output that goes wrong is logits."


def test_text_is_never_read_as_a_path(grader):
    report = grader.submit(str(write("right.py", RIGHT).resolve()))
    assert (report.verdict, "pathlib.Path" in report.failures[0].message) == ("invalid", True)
    assert grader.submit(f"Sure!\n```python\n{RIGHT}```", reply=True).passed


@pytest.mark.slow
def test_threads_get_their_own_results_although_the_fork_server_dies(grader):
    assert grader.run(RIGHT).passed
    server = grader._launcher._way._server.pid
    threading.Timer(0.3, os.kill, [server, signal.SIGKILL]).start()
    sources = [f"import time; time.sleep(0.2)\n{each}" for each in (RIGHT, WRONG) * 4]
    with ThreadPoolExecutor(8) as pool:
        assert [report.verdict for report in pool.map(grader.submit, sources)] == ["pass", "fail"] * 4
    assert grader._launcher._way._server.pid != server


def test_a_closed_grader_says_so():
    with foldspec.Grader(SUITE) as closed:
        pass
    with pytest.raises(foldspec.FoldspecError, match="closed"):
        closed.run(RIGHT)


@pytest.mark.slow
def test_the_guides_backend_serves_run_and_submit():
    program, _ = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "serving.md").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("suite").symlink_to(SUITE)

    def post(path, source):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", path, source.encode())
        return json.load(connection.getresponse())

    with subprocess.Popen([sys.executable, write("backend.py", program.replace("8000", str(port)))]) as server:
        try:
            while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.05)
            assert [example["passed"] for example in post("/run", RIGHT)["examples"]] == [True] * 7
            assert post("/submit", WRONG)["diagnosis"]["mistake"] == "always-sum"
        finally:
            server.terminate()
