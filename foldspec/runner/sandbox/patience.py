"""How long to wait for a process. No time counts in which it or the checker was stopped or waiting for a core."""

import os
import time
from pathlib import Path

TICK = 0.1
# Of the time for which a process is stopped, this share counts, so that no wait is endless.
_WHILE_STOPPED = 0.01


class Patience:
    """`spent` is the time that the process was seen to compute or sleep."""

    def __init__(self, pid: int, seconds: float) -> None:
        self._pid, self._seconds, self.spent = pid, seconds, 0.0
        self._last, self._cpu = time.monotonic(), -1.0

    def check(self) -> None:
        """To be called about every TICK. Raises TimeoutError once the time is up."""
        passed = time.monotonic() - self._last
        if passed < TICK:
            return
        self._last += passed
        states, cpu = _observed(self._pid)
        self.spent += max(cpu - self._cpu, 0) if self._cpu >= 0 else 0
        self._cpu = cpu
        # R runs or waits for a core, and D for the disk. A long gap means that the checker did not run either.
        if not states & {"R", "D"}:
            self.spent += min(passed, 2 * TICK) * (_WHILE_STOPPED if states & {"T", "t"} else 1)
        if self.spent > self._seconds:
            raise TimeoutError


def _observed(pid: int) -> tuple[set[str], float]:
    """The states of its threads, and its CPU time. Without /proc it counts as asleep."""
    try:
        files = [Path(f"/proc/{pid}/stat"), *Path(f"/proc/{pid}/task").glob("*/stat")]
        fields = [file.read_bytes().rpartition(b")")[2].split() for file in files]
        return {each[0].decode() for each in fields}, (int(fields[0][11]) + int(fields[0][12])) / os.sysconf(
            "SC_CLK_TCK"
        )
    except (OSError, IndexError):
        return set(), -1.0
