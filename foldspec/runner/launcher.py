"""The checker's handle on the template process. Light to import, so that torch starts loading at once."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

from foldspec.runner import spawning
from foldspec.runner.policy import Policy

# What Python needs to find its packages, and torch to choose its kernels. The rest may hold credentials.
_PASSED_ON = ("HOME", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "ATEN_CPU_CAPABILITY")
# Page faults are most of a large case's cost in a new process: use huge pages, and keep what is freed.
_MALLOC = ("hugetlb=1", "mmap_max=0", f"trim_threshold={2**29}")
_SETTINGS = {
    **spawning.ONE_THREAD,
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in _MALLOC),
    "CUDA_VISIBLE_DEVICES": "",
    # torch.compile would start a compiler; with this it runs the function as written.
    "TORCHDYNAMO_DISABLE": "1",
}


class Launcher:
    """Safe to share between threads. Closing it, or dying, ends every process that it started."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._was_used = False
        trusted = not policy.confined and not policy.torch_only
        inherited = {name: value for name, value in os.environ.items() if trusted or name in _PASSED_ON}
        with theirs:
            self._template = subprocess.Popen(
                [*spawning.command("foldspec.runner.template"), str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                env={"PATH": f"{os.defpath}:/sbin"} | inherited | _SETTINGS,
                start_new_session=True,
            )
        assert self._template.stdin
        with contextlib.suppress(BrokenPipeError), self._template.stdin as settings:
            settings.write(json.dumps(asdict(policy)).encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        if not self._was_used:
            self._template.terminate()
        self._template.wait()
        with self._lock:
            self._control.close()
            self._errors.close()

    def fork(
        self, folder: str | None = None, service: str | None = None, more_memory: int = 0
    ) -> tuple[int, socket.socket]:
        """A new process, and the channel to it. `folder` holds the modules that a candidate may import as neighbours.

        With `service`, the process runs no candidate but that module of ours, unconfined.
        """
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
            pid = self._ask({"folder": folder, "service": service, "more_memory": more_memory}, [theirs.fileno()])[
                "pid"
            ]
        self._was_used = True
        return pid, ours

    def end(self, pid: int) -> tuple[int, str | None]:
        """Kills the process if it still runs. Returns its exit status, and the cap for which it was stopped, if any."""
        reply = self._ask({"pid": pid})
        return reply["status"], reply["excess"]

    def _ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> Any:
        with self._lock:
            with contextlib.suppress(OSError):
                text = json.dumps(request).encode()
                socket.send_fds(self._control, [text], descriptors) if descriptors else self._control.sendall(text)
                if reply := self._control.recv(2**16):
                    return json.loads(reply)
            raise spawning.failure("the process that runs candidates has ended", self._errors)
