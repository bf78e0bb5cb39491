"""The portable way to a new process: a new interpreter, which connects back over the loopback interface."""

import contextlib
import json
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from foldspec.runner.sandbox import limits, processes
from foldspec.runner.sandbox.policy import Order, Policy

_WATCH_SECONDS = 0.1


@dataclass
class _Child:
    process: "subprocess.Popen[bytes]"
    scratch: Path
    excess: str | None = None


class Spawning:
    """Each process imports torch anew, so one is always kept ready."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._lock, self._closed = policy, threading.Lock(), threading.Event()
        self._root, self._errors = Path(tempfile.mkdtemp(prefix="foldspec-")).resolve(), tempfile.TemporaryFile()  # noqa: SIM115
        self._root.chmod(0o711)
        # On Linux a child ends with the thread that started it, so one thread starts them all.
        self._starter = ThreadPoolExecutor(1)
        self._children: dict[int, _Child] = {}
        self._ready = self._starter.submit(self._spawn)
        threading.Thread(target=self._watch, daemon=True).start()

    def start(self, order: Order) -> tuple[int, socket.socket]:
        with self._lock:
            child, self._ready = self._ready.result(), self._starter.submit(self._spawn)
        process, token = child.process, secrets.token_hex(16)
        assert process.stdin
        with socket.create_server(("127.0.0.1", 0)) as listener:
            where = {"port": listener.getsockname()[1], "token": token, "scratch": str(child.scratch)}
            with contextlib.suppress(OSError):
                process.stdin.write(json.dumps([asdict(self._policy), asdict(order), where]).encode() + b"\n")
                process.stdin.flush()
            listener.settimeout(_WATCH_SECONDS)
            while process.poll() is None:
                with contextlib.suppress(TimeoutError):
                    channel = listener.accept()[0]
                    channel.settimeout(10)
                    # Anyone on this machine could have connected.
                    if secrets.compare_digest(channel.recv(len(token)), token.encode()):
                        channel.settimeout(None)
                        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        return process.pid, channel
                    channel.close()
        raise processes.failure("could not start a candidate's process", self._errors)

    def end(self, pid: int) -> tuple[int, str | None]:
        child = self._children.pop(pid, None)
        if child is None:
            return 0, None
        # One that has closed its channel is about to give its own status.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.process.wait(_WATCH_SECONDS)
        child.process.kill()
        with contextlib.suppress(OSError):
            child.process.communicate()
        shutil.rmtree(child.scratch, ignore_errors=True)
        return child.process.wait(), child.excess

    def close(self) -> None:
        self._closed.set()
        self._starter.shutdown()
        for pid in list(self._children):
            self.end(pid)
        shutil.rmtree(self._root, ignore_errors=True)
        self._errors.close()

    def _spawn(self) -> _Child:
        process = subprocess.Popen(
            processes.command("foldspec.runner.inside.spawned"),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            env=processes.environment(self._policy),
            start_new_session=True,
        )
        child = self._children[process.pid] = _Child(process, Path(tempfile.mkdtemp(dir=self._root)))
        return child

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            for pid, child in list(self._children.items()):
                child.excess = child.excess or limits.excess(self._policy, pid, child.scratch)
                if child.excess:
                    child.process.kill()
