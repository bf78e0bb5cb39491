"""Caps on what a candidate's process consumes."""

import math
import mmap
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldspec.runner.sandbox import policy

try:
    import resource
except ImportError:
    # As on Windows, where only time is limited.
    resource = None  # type: ignore[assignment]


def apply(cpu_seconds: float, memory_bytes: int) -> None:
    if not resource:
        return
    lifetime = math.ceil(policy.LIFETIME * cpu_seconds)
    _lower(resource.RLIMIT_CPU, lifetime, lifetime + 1)
    _lower(resource.RLIMIT_FSIZE, policy.FILE_BYTES)
    _lower(resource.RLIMIT_NOFILE, policy.OPEN_FILES)
    _lower(resource.RLIMIT_CORE, 0)
    if in_use := _address_space():
        _lower(resource.RLIMIT_AS, in_use + memory_bytes)


class CpuTimer:
    """Ends the process once it has used the time that it was last allowed."""

    def __init__(self) -> None:
        self._end = math.inf
        if not hasattr(signal, "setitimer"):
            threading.Thread(target=self._watch, daemon=True).start()

    def allow(self, seconds: float) -> None:
        if hasattr(signal, "setitimer"):
            # Unhandled, the timer's signal ends the process even inside a torch kernel.
            signal.setitimer(signal.ITIMER_PROF, seconds)
        else:
            self._end = time.process_time() + seconds

    def _watch(self) -> None:
        while time.process_time() < self._end:
            time.sleep(0.1)
        os._exit(policy.OUT_OF_TIME)


@contextmanager
def memory_capped(memory_bytes: int) -> Iterator[None]:
    """For a call in the user's own process, so that it fails to allocate before it exhausts the machine."""
    in_use = _address_space() if resource else 0
    if not in_use or (before := resource.getrlimit(resource.RLIMIT_AS))[0] != resource.RLIM_INFINITY:
        yield
        return
    resource.setrlimit(resource.RLIMIT_AS, (in_use + memory_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def _address_space() -> int:
    """0 where it is unknown. Address space and not data, which would leave shared mappings uncapped."""
    sizes = Path("/proc/self/statm")
    return int(sizes.read_text().split()[0]) * mmap.PAGESIZE if sizes.exists() else 0


def forbid_processes() -> None:
    """For an unconfined candidate under an account of its own. Root is exempt from this limit."""
    _lower(resource.RLIMIT_NPROC, policy.THREADS)


def _lower(limit: int, soft: int, hard: int | None = None) -> None:
    ceiling = resource.getrlimit(limit)[1]
    wanted = [value if ceiling == resource.RLIM_INFINITY else min(value, ceiling) for value in (soft, hard or soft)]
    resource.setrlimit(limit, (wanted[0], wanted[1]))


def excess(rules: policy.Policy, pid: int, scratch: Path) -> str | None:
    """The cap that a running process has passed, among those that the kernel does not keep for us."""
    if rules.has_a_gpu:
        return None
    threads = Path(f"/proc/{pid}/task")
    if threads.exists() and threads.stat().st_nlink - 2 > policy.THREADS:
        return f"started more than {policy.THREADS} threads"
    overfilled = f"kept more than {policy.SCRATCH_FILES} files or {policy.SCRATCH_BYTES >> 20} MB in its scratch folder"
    files = size = 0
    folders = [str(scratch)]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files, size = files + 1, size + entry.stat(follow_symlinks=False).st_size
                    if files > policy.SCRATCH_FILES or size > policy.SCRATCH_BYTES:
                        return overfilled
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except FileNotFoundError:
            continue
        except OSError:
            return "made a folder that cannot be inspected"
    return None
