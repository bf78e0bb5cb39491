"""The warmed process from which candidates' processes are forked.

It pays for `import torch` once. It never sees a source, a case or an answer, so a fork inherits none of them.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from foldspec.runner.policy import Policy

_WATCH_SECONDS = 0.1
# These link against system libraries, which a graded submission cannot open.
_LINKED_MODULES = ("bz2", "ctypes", "decimal", "hashlib", "lzma", "pyexpat", "sqlite3", "ssl", "uuid", "zlib")


@dataclass
class _Child:
    scratch: Path
    excess: str | None = None


class _Template:
    def __init__(self, control: socket.socket, policy: Policy) -> None:
        packages = _import_torch()
        from foldspec.runner import limits, worker

        self._around = worker.Surroundings.of(policy, packages)
        self._serve, self._excess = worker.serve, limits.excess
        self._control = control
        self._children: dict[int, _Child] = {}
        self._root = Path(tempfile.mkdtemp(prefix="foldspec-")).resolve()
        self._root.chmod(0o711)

    def run(self) -> None:
        watched = time.monotonic()
        try:
            while True:
                if select.select([self._control], [], [], _WATCH_SECONDS)[0] and not self._answer():
                    return
                if time.monotonic() - watched >= _WATCH_SECONDS:
                    self._watch()
                    watched = time.monotonic()
        finally:
            for pid in list(self._children):
                self._end(pid)
            _remove(self._root)

    def _answer(self) -> bool:
        """Serves one request. False once the checker is gone, however it went."""
        try:
            text, descriptors, _, _ = socket.recv_fds(self._control, 2**16, 1)
            if text:
                request = json.loads(text)
                reply = self._fork(descriptors[0], **request) if descriptors else self._end(request["pid"])
                self._control.sendall(json.dumps(reply).encode())
        except ConnectionError:
            return False
        return bool(text)

    def _fork(self, descriptor: int, folder: str | None, service: str | None, more_memory: int) -> dict[str, Any]:
        scratch = Path(tempfile.mkdtemp(dir=self._root))
        pid = os.fork()
        if pid == 0:
            try:
                self._control.close()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
                channel = socket.socket(fileno=descriptor)
                if service:
                    importlib.import_module(service).serve(channel)
                else:
                    policy = replace(self._around.policy, memory_bytes=self._around.policy.memory_bytes + more_memory)
                    self._serve(channel, replace(self._around, policy=policy), scratch, folder)
            finally:
                os._exit(1)
        os.close(descriptor)
        self._children[pid] = _Child(scratch)
        return {"pid": pid}

    def _end(self, pid: int) -> dict[str, Any]:
        _kill(pid)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        child = self._children.pop(pid)
        _remove(child.scratch)
        return {"status": status, "excess": child.excess}

    def _watch(self) -> None:
        for pid, child in self._children.items():
            child.excess = child.excess or self._excess(pid, child.scratch)
            if child.excess:
                _kill(pid)


def _import_torch() -> frozenset[str]:
    """Returns the top-level packages that torch needs."""
    before = set(sys.modules)
    import torch

    loaded = {name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names
    from foldspec.runner.imports import TORCH_PACKAGES

    for name in _LINKED_MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    torch.set_num_threads(1)
    # Elsewhere, backward starts device threads, which a fork does not survive.
    if sys.platform == "linux":
        for dtype in (torch.float32, torch.float64):
            square = torch.ones(2, 2, dtype=dtype, requires_grad=True)
            (square @ square).erf().log_softmax(0).sum().backward()  # type: ignore[no-untyped-call]
    return frozenset({name for name in loaded if getattr(sys.modules.get(name), "__spec__", None)} | {*TORCH_PACKAGES})


def _kill(pid: int) -> None:
    # The group holds whatever an unconfined candidate started.
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _remove(folder: Path) -> None:
    try:
        folder.rmdir()
    except OSError:
        # Unlike shutil.rmtree, these cope with any depth and any permissions.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, str(folder)], stderr=subprocess.DEVNULL, check=False)


def main() -> NoReturn:
    control = socket.socket(fileno=int(sys.argv[1]))
    settings = json.load(sys.stdin)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    # Collections would slow the import, and later ones would copy every page in each fork.
    gc.disable()
    template = _Template(control, Policy(**settings))
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    template.run()
    os._exit(0)
