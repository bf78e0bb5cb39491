"""Starting and ending candidates' processes. Light to import, so that torch starts loading at once."""

import os
import socket
import sys
import threading
from typing import Self

from foldspec.runner.sandbox.forking import Forking
from foldspec.runner.sandbox.policy import Order, Policy
from foldspec.runner.sandbox.spawning import Spawning


class Launcher:
    """Safe to share between threads. Closing it, or dying, ends every process that it started."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self._lock = policy, threading.Lock()
        # On macOS a fork is unsafe once system libraries are loaded, and Windows has none.
        self._way = Forking(policy) if sys.platform == "linux" and hasattr(os, "fork") else Spawning(policy)

    @property
    def forks(self) -> bool:
        return isinstance(self._way, Forking)

    @property
    def has_died(self) -> bool:
        """Whether something else has ended the fork server, after which this launcher is of no use."""
        return isinstance(self._way, Forking) and self._way.has_died

    def close(self) -> None:
        self._way.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, order: Order) -> tuple[int, socket.socket]:
        """A new process, and the channel to it."""
        with self._lock:
            if isinstance(self._way, Forking) and not self._way.is_safe:
                self._way.close()
                self._way = Spawning(self.policy)
        return self._way.start(order)

    def end(self, pid: int) -> tuple[int, str | None]:
        """Kills the process if it still runs. Returns its exit status, and the cap for which it was stopped, if any."""
        return self._way.end(pid)
