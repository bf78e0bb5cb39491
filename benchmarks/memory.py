"""The peak memory of a command and all its descendants."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil


def peak_megabytes(*command: object, cwd: Path, interval: float = 0.1) -> tuple[float, float]:
    """Seconds, and the largest sum of proportional set sizes, so that pages shared by forks count once."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL)
    root = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (root, *root.children(recursive=True))))
        time.sleep(interval)
    return time.perf_counter() - start, peak / 2**20
