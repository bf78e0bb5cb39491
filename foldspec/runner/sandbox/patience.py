"""How long to wait for a process. No time counts in which it or the checker was stopped or waiting for a core."""

import os
import time
from collections.abc import Callable
from pathlib import Path

TICK = 0.025
# A longer gap between two looks means that the checker did not run either.
_LONGEST_GAP = 0.2
# Of the time for which a process is stopped, this share counts, so that no wait is endless.
_WHILE_STOPPED = 0.01
_HAS_PROC = Path("/proc/self/stat").exists()


class Patience:
    """`spent` is the time that the process was seen to compute or sleep. `on_look` gets each stretch of its sleep."""

    def __init__(self, pid: int, seconds: float, on_look: Callable[[float], None] = lambda asleep: None) -> None:
        self._pid, self._seconds, self._on_look, self.spent = pid, seconds, on_look, 0.0
        self._last, self._cpu = time.monotonic(), -1.0

    def check(self) -> None:
        """To be called about every TICK. Raises TimeoutError once the time is up."""
        passed = time.monotonic() - self._last
        if passed < TICK:
            return
        self._last += passed
        (states, cpu), asleep = _observed(self._pid), 0.0
        self.spent += max(cpu - self._cpu, 0) if self._cpu >= 0 else 0
        self._cpu = cpu
        # R runs or waits for a core, and D for the disk.
        if not states & {"R", "D"}:
            asleep = min(passed, _LONGEST_GAP) * (_WHILE_STOPPED if states & {"T", "t"} else 1)
        self.spent += asleep
        if self.spent > self._seconds:
            raise TimeoutError
        if states:
            self._on_look(asleep)


def cpu_time(pid: int) -> float:
    """As the kernel counts it, whatever the process does to its own clocks. Without /proc, the time that has passed."""
    return _observed(pid)[1] if _HAS_PROC else time.monotonic()


def _observed(pid: int) -> tuple[set[str], float]:
    """The states of its threads, and its CPU time. Without /proc it counts as asleep."""
    try:
        own = _fields(Path(f"/proc/{pid}/stat"))
        threads = map(_fields, Path(f"/proc/{pid}/task").glob("*/stat")) if int(own[17]) > 1 else [own]
        return {each[0].decode() for each in threads}, (int(own[11]) + int(own[12])) / os.sysconf("SC_CLK_TCK")
    except (OSError, IndexError):
        return set(), -1.0


def _fields(file: Path) -> list[bytes]:
    return file.read_bytes().rpartition(b")")[2].split()
