"""Our faults, the sandbox's and the machine's are no verdict."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from IPython.lib.pretty import pretty

import foldspec
from foldspec.definition.torch_private import can_compile
from foldspec.grading.marking import Marker
from foldspec.runner.sandbox import patience
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import from_source, read_submission
from foldspec.suites.storage import read_suite
from foldspec.support.turns import Turns
from helpers import HEAD, SUITE, cli, doing, edited, mistakes, records, reference, write


def spent_on(program, monkeypatch, *, stopped=False, gap=0.1):
    """Of 100 ticks of a clock that is not real."""
    with subprocess.Popen([sys.executable, "-c", f"print(flush=True)\n{program}"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        if stopped:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        while program != "while True: pass" and "R" in patience._observed(process.pid)[0]:
            time.sleep(0.01)
        ticks = iter(range(101))
        monkeypatch.setattr(patience, "time", type("Clock", (), {"monotonic": lambda: next(ticks) * gap * 1.01}))
        waiting = patience.Patience(process.pid, 1000)
        for _ in range(100):
            waiting.check()
        process.kill()
    return waiting.spent


@pytest.mark.parametrize(
    ("program", "conditions", "least", "most"),
    [
        ("import time; time.sleep(99)", {}, 10, 10.5),
        ("import time; time.sleep(99)", {"gap": 35}, 20, 20.5),
        ("import time; time.sleep(99)", {"stopped": True}, 0, 0.5),
        ("while True: pass", {}, 0, 5),
    ],
    ids=["asleep", "checker-stopped", "stopped", "runnable"],
)
def test_only_a_process_own_time_counts(monkeypatch, program, conditions, least, most):
    assert least - 0.01 <= spent_on(program, monkeypatch, **conditions) <= most


def test_a_process_that_is_killed_from_outside_gets_a_second_try(marker, monkeypatch):
    start, victims = marker.launcher.start, []

    def start_and_kill(order):
        pid, channel = start(order)
        if not victims:
            victims.append(threading.Timer(0.3, os.kill, [pid, signal.SIGKILL]))
            victims[0].start()
        return pid, channel

    monkeypatch.setattr(marker.launcher, "start", start_and_kill)
    assert marker.grade(from_source("slow", f"import time; time.sleep(2)\n{reference(HEAD)}")).passed


def test_a_second_try_waits_until_it_is_alone():
    turns, events, other_has_begun, may_end = Turns(), [], threading.Event(), threading.Event()

    def other(_):
        other_has_begun.set()
        may_end.wait()
        events.append("other")
        return None, False

    def doubtful(_):
        events.append("try")
        threading.Timer(0.1, may_end.set).start()
        return None, True

    threading.Thread(target=turns.with_second_try, args=[other]).start()
    other_has_begun.wait()
    turns.with_second_try(doubtful)
    assert events == ["try", "other", "try"]


DOUBLE = """import foldspec
@foldspec.exercise({"x": foldspec.Float("N")})
def f(x):
    return 2 * x
f.mistake("squared", "It is doubled.", {"2 * x": "x * x"})
f.without_mutants()
"""


@pytest.fixture
def compiler():
    if not can_compile():
        pytest.skip("this torch cannot compile on this Python")


def compiled(source):
    return source.replace(f"def {HEAD}", f"@torch.compile(backend='aot_eager')\ndef {HEAD}")


@pytest.mark.slow
def test_compiled_code_is_judged_as_written_and_compiled(marker, compiler):
    report = marker.grade(from_source("right", compiled(reference(HEAD))))
    assert (report.verdict, report.cases["compiled"].passed > 0) == ("pass", True)
    assert "compiled without Inductor" in report.notes[0]


@pytest.mark.slow
def test_code_that_is_wrong_only_when_compiled_fails(fuzz, compiler):
    report = fuzz(compiled(edited(HEAD, "u + head_bias", "u + head_bias + torch.compiler.is_compiling()")))
    assert report.verdict == "fail"
    assert "without torch.compile, it goes right" in report.failures[0].message


@pytest.mark.slow
def test_a_compiled_callable_passes(compiler):
    write("double.py", DOUBLE)
    program = "import torch, foldspec\n@torch.compile(backend='aot_eager')\ndef f(x):\n    return x + x\n"
    program += "print(foldspec.fuzz(f, exercise='double.py', seed=1))"
    done = subprocess.run([sys.executable, write("program.py", program)], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("PASS")
    assert "compiled with its backend on 2 cases" in " ".join(done.stdout.split())


AS_ON_WINDOWS = """
import subprocess, sys, os, signal
sys.modules.update(dict.fromkeys(["fcntl", "termios", "resource", "pwd"]))
del os.fork, os.setsid, os.killpg, signal.setitimer, signal.SIGPROF, signal.SIGXCPU
"""


@pytest.mark.slow
def test_fuzz_needs_no_fork_and_no_unix_module(tmp_path):
    write("site/sitecustomize.py", AS_ON_WINDOWS)
    bodies = {"right.py": "return x + x", "wrong.py": "return x * x", "spins.py": "while True: pass"}
    paths = [write(name, f"def f(x):\n    {body}") for name, body in bodies.items()]
    options = "--exercise", write("double.py", DOUBLE), "--json", "--cpu-limit", 1
    found = records(cli("fuzz", *paths, *options, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}))
    assert [found[name]["verdict"] for name in bodies] == ["pass", "fail", "timeout"]
    assert found["wrong.py"]["diagnosis"]["mistake"] == "squared"


@pytest.mark.slow
def test_where_a_fork_cannot_run_backward_processes_are_spawned_and_still_confined(tmp_path, monkeypatch):
    hook = (
        "os.register_at_fork(after_in_child=lambda: 'torch' in sys.modules and delattr(sys.modules['torch'], 'ones'))"
    )
    write("site/sitecustomize.py", f"import os, sys\n{hook}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    secret = write(tmp_path / "secret.txt", "42")
    source = f"try: open({str(secret)!r})\nexcept PermissionError: pass\nelse: 1 / 0\n{reference(HEAD)}"
    with Launcher(Policy(confined=True, torch_only=True)) as launcher:
        assert Marker(launcher, read_suite(SUITE)).grade(from_source("right", source)).passed
        assert not launcher.forks


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("breakpoint()", "breakpoint() was called"),
        ("import pdb; pdb.set_trace()", "It started a debugger"),
        (
            "import subprocess\n    try: subprocess.run(['ninja'])\n    except OSError: pass\n    1 / 0",
            "tried to start a process, which the sandbox does not allow",
        ),
        ("open('/etc/passwd')", "It ran in the sandbox, which refused that"),
    ],
)
def test_an_error_that_the_surroundings_caused_says_so(marker, statement, cause):
    assert cause in marker.grade(from_source("a", doing(HEAD, statement))).failures[0].message


def test_prints_are_shown_for_public_cases_alone(marker):
    public = marker.grade(from_source("a", doing(HEAD, "print('\\x1b[2Jloss is', loss.item()); loss = loss + 1")))
    assert "It printed:\n    \\x1b[2Jloss is" in str(public)
    private = marker.grade(from_source("a", doing(HEAD, "print('LEAK'); loss = loss + (labels.shape[1] == 7)")))
    assert (private.verdict, "LEAK" in str(private.as_dict())) == ("fail", False)


def test_a_students_traceback_names_no_folder_of_the_server(marker, tmp_path):
    path = write(tmp_path / "class" / "ana.py", doing(HEAD, "torch.nn.functional.normalize(None)"))
    traceback = marker.grade(read_submission(path)).failures[0].traceback
    assert [line.split('"')[1] for line in traceback.splitlines() if "File" in line] == [
        "ana.py",
        "torch/nn/functional.py",
    ]


def test_a_misspelt_key_is_a_missing_one(fuzz):
    report = fuzz(edited(HEAD, '"token_loss":', '"token_losses":'))
    assert report.failures[0].message.startswith("The result lacks the key token_loss. It has 'token_losses'")
    assert "extra-key" not in mistakes(report)


def test_the_log_of_a_softmax_is_not_misnamed(fuzz):
    own_style = "-scores.softmax(-1).log().gather(-1, targets[..., None])[..., 0]"
    assert mistakes(fuzz(edited(HEAD, "shifted.exp().sum(-1).log() - picked", own_style))) <= {"log-of-softmax"}


def test_an_error_of_shapes_keeps_its_axes_apart(fuzz):
    sizes = fuzz(edited(HEAD, "z @ table.T", "z @ table")).failures[0].evidence[0].split()[-4:]
    assert len({size.split("=")[1] for size in sizes}) == 4


def test_jupyter_shows_a_report_as_the_terminal_does():
    report = foldspec.fuzz(lambda: None, exercise=HEAD)
    assert pretty(report) == str(report)
