"""Each promise of docs/sandbox.md, tried by a submission against files and listeners made here."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from foldspec.grading.marking import Marker
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.submission import from_source
from foldspec.suites.storage import read_suite
from helpers import HEAD, ROOT, SUITE, cli, doing, records, reference, write


@pytest.fixture(scope="module")
def graders():
    """A confined grader, and an unconfined one on which the same attempts must succeed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_SECRET", "hush")
        policy = Policy(confined=True, torch_only=True, hidden=(str(SUITE),))
        with Launcher(policy) as confined, Launcher(Policy(confined=False)) as unconfined:
            yield [Marker(launcher, read_suite(SUITE)) for launcher in (confined, unconfined)]


def attempt(grader, code):
    """Why the submission could not run the code when loading, or "" if it could."""
    report = grader.grade(from_source("attempt", f"import os, sys, socket\n{code}\n{reference(HEAD)}"))
    return "".join(failure.message for failure in report.failures)


@pytest.mark.parametrize(
    "code",
    [
        "open({file!r}).read()",
        "os.listdir({folder!r})",
        "open({tensors!r}, 'rb').read()",
        f"open({str(ROOT / 'oracles/head/solutions/reference.py')!r}).read()",
        f"open({pytest.__file__!r}).read()",
        "os.symlink({file!r}, 'link'); open('link').read()",
        "os.link({file!r}, 'link')",
        "open({file!r}, 'a').write('x')",
        "open({file!r} + '.new', 'w')",
        "os.truncate({file!r}, 0)",
        "os.open({file!r}, os.O_RDONLY | os.O_TRUNC)",
        "os.remove({file!r})",
        "os.rename({file!r}, {file!r} + '.moved')",
        "os.chmod({file!r}, 0o777)",
        "os.chown({file!r}, os.getuid(), os.getgid())",
        "os.utime({file!r}, (0, 0))",
        "if not os.fork(): os._exit(0)",
        "import subprocess; subprocess.run([sys.executable, '-c', ''])",
    ],
)
def test_files_and_processes_are_out_of_reach(graders, tmp_path, code):
    file = write(tmp_path / "private" / "answers.txt", "42")
    before = file.stat()
    code = code.format(file=str(file), folder=str(file.parent), tensors=str(SUITE / "tensors.safetensors"))
    assert "PermissionError" in attempt(graders[0], code)
    assert (file.stat(), file.read_text(), len(list(file.parent.iterdir()))) == (before, "42", 1)
    assert attempt(graders[1], code) == ""


@pytest.mark.parametrize(
    ("family", "kind"),
    [(socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM), (socket.AF_UNIX, socket.SOCK_STREAM)],
)
def test_there_is_no_network(graders, family, kind):
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, kind) as listener:
        listener.bind(f"{folder}/listener" if family == socket.AF_UNIX else ("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        code = f"s = socket.socket({family:d}, {kind:d}); s.connect({listener.getsockname()!r}); s.send(b'x')"
        assert "PermissionError" in attempt(graders[0], code)
        assert attempt(graders[1], code) == ""


@pytest.mark.parametrize(
    "code",
    [
        "os.kill({pid}, 0)",
        "open('/proc/{pid}/environ').read()",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})",
        # PTRACE_SEIZE
        "import ctypes\nif ctypes.CDLL(None).ptrace(0x4206, {pid}, 0, 0): raise PermissionError",
    ],
)
def test_other_processes_cannot_be_signalled_or_traced(graders, code):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert "PermissionError" in attempt(graders[0], code.format(pid=bystander.pid))
        assert bystander.poll() is None
        bystander.kill()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed"),
        ("bytearray(2**33)", "MemoryError"),
        ("import mmap; mmap.mmap(-1, 2**33)", "Cannot allocate"),
        ("open('big', 'wb').write(bytes(2**25))", "File too large"),
        ("for n in range(9): open(str(n), 'wb').write(bytes(2**24))\nimport time; time.sleep(20)", "scratch folder"),
        ("for n in range(1500): os.mkdir('d'); os.chdir('d')\nimport time; time.sleep(20)", "stopped"),
        ("kept = [open(os.devnull) for _ in range(100)]", "Too many open files"),
        (
            "import threading, time\nthreading.stack_size(2**16)\n"
            "for _ in range(80): threading.Thread(target=time.sleep, args=[20]).start()\ntime.sleep(20)",
            "threads",
        ),
        ("import pytest; pytest.main()", "only the standard library, torch and what torch needs"),
        ("import safetensors; safetensors.safe_open()", "only the standard library"),
        ("from foldspec.oracles import masked_lm_head_loss as f; f()", "only the standard library"),
        ("import signal; os.kill(os.getpid(), signal.SIGSTOP)", "PermissionError"),
        ("socket.socketpair(type=socket.SOCK_DGRAM)", "PermissionError"),
        ("os.environ['COURSE_SECRET']", "KeyError"),
    ],
)
def test_caps_and_imports(graders, code, cause):
    assert cause in attempt(graders[0], code)


def test_what_a_solution_needs_is_allowed(graders):
    code = (
        "import fractions, hashlib, lzma, sqlite3, tempfile, threading, numpy.linalg, torch.utils.checkpoint\n"
        "assert os.listdir() == []\nopen('notes.txt', 'w').write('x')\ntempfile.TemporaryDirectory().cleanup()\n"
        "thread = threading.Thread(target=print, args=['x' * 10**7]); thread.start(); thread.join()\n"
        "torch.utils.checkpoint.checkpoint(torch.sin, torch.ones(1, requires_grad=True), use_reentrant=False)"
    )
    assert [attempt(graders[0], code) for _ in range(2)] == ["", ""]


def test_the_process_inherits_no_answer_and_no_other_submission(graders):
    attempt(graders[0], "marker = 'left by an earlier submission'")
    code = (
        "import gc; gc.unfreeze()\n"
        "kinds = {type(each).__name__ for each in gc.get_objects()}\n"
        "assert 'Surroundings' in kinds\n"
        "assert not kinds & {'Expected', 'Trial', 'Oracle', 'Suite', 'Submission', 'Declaration'}\n"
        "assert not any(type(x) is dict and 'marker' in x and '__file__' in x for x in gc.get_objects())"
    )
    assert attempt(graders[0], code) == ""


@pytest.mark.parametrize(
    "reply",
    [
        "struct.pack('<QQ', 2, 2**40) + b'{}'",
        "struct.pack('<QQ', 2**40, 0)",
        "struct.pack('<QQ', 2, 8) + b'{}nonsense'",
        "struct.pack('<QQ', 2, 0) + b'[]'",
        "struct.pack('<QQ', 16, 0) + b'{\"problems\": []}'",
        "struct.pack('<QQ', 10**5, 0) + b'[' * 10**5",
    ],
)
def test_forged_replies_fail(graders, reply):
    channel = "next(each for each in gc.get_objects() if type(each) is socket.socket)"
    source = doing(HEAD, f"import gc, socket, struct; {channel}.sendall({reply})")
    report = graders[0].grade(from_source("forger", source))
    assert (report.verdict, report.failures[0].message) == ("fail", "Its process sent something that is not a result.")


def test_a_suite_inside_a_readable_package_stays_hidden(tmp_path):
    # torch looks for this package, and does without it.
    package = write(tmp_path / "packages" / "monkeytype" / "README", "readable").parent
    write(package / "__init__.py", "raise ImportError")
    suite = Path(shutil.copytree(SUITE, package / "suite"))
    other = write(package / "other.py", reference(HEAD))
    targets = {"package": package / "README", "suite": suite / "manifest.json", "submission": other}
    readers = [write(f"{name}.py", f"open({str(path)!r})\n{reference(HEAD)}") for name, path in targets.items()]
    found = records(
        cli("grade", suite, *readers, other, "--json", env=os.environ | {"PYTHONPATH": str(package.parent)})
    )
    assert [found[path.name]["verdict"] for path in (*readers, other)] == ["pass", "invalid", "invalid", "pass"]


@pytest.mark.slow
def test_fuzz_is_confined_to_the_candidates_folder(fuzz, tmp_path):
    beside, outside = write(tmp_path / "work" / "beside.txt", ""), write(tmp_path / "outside.txt", "")
    for code in (f"open({str(outside)!r})", f"open({str(beside)!r}, 'w')", "import foldspec.oracles.head"):
        assert fuzz(f"{code}\n{reference(HEAD)}", "work/solution.py").verdict == "invalid"
    assert fuzz(f"open({str(beside)!r})\n{reference(HEAD)}", "work/solution.py").passed


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests above already ran as an ordinary user")
def test_an_ordinary_user_is_confined_too():
    with tempfile.NamedTemporaryFile() as public, Launcher(Policy(True, torch_only=True, user="nobody")) as launcher:
        Path(public.name).chmod(0o666)
        grader = Marker(launcher, read_suite(SUITE))
        assert attempt(grader, "assert os.getuid(); open('notes.txt', 'w')") == ""
        assert "PermissionError" in attempt(grader, f"open({public.name!r})")
