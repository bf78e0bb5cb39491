"""The quick way to a new process: the checker's handle on the fork server, which forks."""

import contextlib
import json
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from foldspec.runner.sandbox import processes
from foldspec.runner.sandbox.policy import Order, Policy
from foldspec.support.errors import FoldspecError


class Forking:
    def __init__(self, policy: Policy) -> None:
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._was_used = False
        # Ours, so that it is removed even if the fork server is killed.
        self._root = tempfile.mkdtemp(prefix="foldspec-")
        with theirs:
            self._server = subprocess.Popen(
                [*processes.command("foldspec.runner.inside.fork_server"), str(theirs.fileno()), self._root],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                env=processes.environment(policy),
                start_new_session=True,
            )
        assert self._server.stdin
        with contextlib.suppress(BrokenPipeError), self._server.stdin as settings:
            settings.write(json.dumps(asdict(policy)).encode())

    @property
    def has_died(self) -> bool:
        return self._server.poll() is not None

    @cached_property
    def is_safe(self) -> bool:
        return bool(self._ask({})["safe"])

    def start(self, order: Order) -> tuple[int, socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
            reply = self._ask(asdict(order), [theirs.fileno()])
        if "fault" in reply:
            raise FoldspecError(reply["fault"])
        return reply["pid"], ours

    def end(self, pid: int) -> tuple[int, str | None]:
        reply = self._ask({"pid": pid})
        return reply["status"], reply["excess"]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        if not self._was_used:
            self._server.terminate()
        self._server.wait()
        shutil.rmtree(self._root, ignore_errors=True)
        with self._lock:
            self._control.close()
            self._errors.close()

    def _ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> Any:
        with self._lock:
            with contextlib.suppress(OSError):
                text = json.dumps(request).encode()
                socket.send_fds(self._control, [text], descriptors) if descriptors else self._control.sendall(text)
                if reply := self._control.recv(2**16):
                    self._was_used = True
                    return json.loads(reply)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(5)
            raise processes.failure("the process that runs candidates has ended", self._errors)
