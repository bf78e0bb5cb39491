"""Work on several candidates at once."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_finished(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[tuple[int, Item, Result]]:
    """Yields (position, item, result). Unlike Executor.map, it reads no further ahead than it works."""
    waiting, running = enumerate(items), dict[Future[Result], tuple[int, Item]]()
    pool = ThreadPoolExecutor(jobs)
    try:
        while True:
            running |= {pool.submit(work, each[1]): each for each in islice(waiting, jobs - len(running))}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield *running.pop(future), future.result()
    finally:
        # After an interrupt, the threads end when their processes do.
        pool.shutdown(wait=False, cancel_futures=True)


def has_a_gpu() -> bool:
    """As NVIDIA's driver shows one on Linux. To ask torch would take seconds."""
    return any(Path("/dev").glob("nvidia[0-9]*"))
