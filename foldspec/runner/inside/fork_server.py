"""The warmed process from which candidates' processes are forked.

It pays for `import torch` once. It never sees a source, a case or an answer, so a fork inherits none of them.
"""

import contextlib
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from foldspec.runner.inside import warming
from foldspec.runner.sandbox.policy import Order, Policy

_WATCH_SECONDS = 0.1


@dataclass
class _Child:
    scratch: Path
    excess: str | None = None


class _ForkServer:
    def __init__(self, control: socket.socket, policy: Policy) -> None:
        packages = warming.import_torch()
        from foldspec.runner.inside import surroundings, worker  # noqa: F401
        from foldspec.runner.sandbox import limits

        self._around, self._excess = surroundings.Surroundings.of(policy, packages), limits.excess
        self._control = control
        self._children: dict[int, _Child] = {}
        self._root = Path(sys.argv[2]).resolve()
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
                if descriptors:
                    reply = self._fork(descriptors[0], Order(**request))
                else:
                    reply = self._end(request["pid"]) if request else {"safe": _forks_can_run_backward()}
                self._control.sendall(json.dumps(reply).encode())
        except ConnectionError:
            return False
        return bool(text)

    def _fork(self, descriptor: int, order: Order) -> dict[str, Any]:
        if missing := warming.prepare_for(order):
            os.close(descriptor)
            return {"fault": missing}
        try:
            scratch = Path(tempfile.mkdtemp(dir=self._root))
        except OSError as error:
            os.close(descriptor)
            return {"fault": f"cannot write to the temporary folder {self._root.parent}: {error.strerror}"}
        pid = os.fork()
        if pid == 0:
            self._control.close()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.setsid()
            warming.serve(socket.socket(fileno=descriptor), order, self._around, scratch)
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
            child.excess = child.excess or self._excess(self._around.policy, pid, child.scratch)
            if child.excess:
                _kill(pid)


def _forks_can_run_backward() -> bool:
    """With an accelerator, backward has started threads, which a fork does not survive."""
    pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(30)
            warming.first_backward()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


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
    server = _ForkServer(control, Policy(**settings))
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    server.run()
    os._exit(0)
