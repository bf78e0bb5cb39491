"""Caps on what a candidate's process consumes."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldspec.runner import policy


def apply(cpu_seconds: float, memory_bytes: int) -> None:
    lifetime = math.ceil(policy.LIFETIME * cpu_seconds)
    _lower(resource.RLIMIT_CPU, lifetime, lifetime + 1)
    _lower(resource.RLIMIT_FSIZE, policy.FILE_BYTES)
    _lower(resource.RLIMIT_NOFILE, policy.OPEN_FILES)
    _lower(resource.RLIMIT_CORE, 0)
    if in_use := _address_space():
        _lower(resource.RLIMIT_AS, in_use + memory_bytes)


@contextmanager
def memory_capped(memory_bytes: int) -> Iterator[None]:
    """For a call in the user's own process, so that it fails to allocate before it exhausts the machine."""
    before, in_use = resource.getrlimit(resource.RLIMIT_AS), _address_space()
    if in_use and before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (in_use + memory_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def _address_space() -> int:
    """0 where it is unknown. Address space and not data, which would leave shared mappings uncapped."""
    sizes = Path("/proc/self/statm")
    return int(sizes.read_text().split()[0]) * resource.getpagesize() if sizes.exists() else 0


def forbid_processes() -> None:
    """For an unconfined candidate under an account of its own. Root is exempt from this limit."""
    _lower(resource.RLIMIT_NPROC, policy.THREADS)


def _lower(limit: int, soft: int, hard: int | None = None) -> None:
    ceiling = resource.getrlimit(limit)[1]
    wanted = [value if ceiling == resource.RLIM_INFINITY else min(value, ceiling) for value in (soft, hard or soft)]
    resource.setrlimit(limit, (wanted[0], wanted[1]))


def excess(pid: int, scratch: Path) -> str | None:
    """The cap that a running process has passed, among those that the kernel does not keep for us."""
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
