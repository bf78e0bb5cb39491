"""Work on several candidates at once."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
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


class Turns:
    """Work runs side by side, except that a second try has the machine to itself, if it is to be `alone`."""

    def __init__(self, *, alone: bool = True) -> None:
        self._alone = alone
        self._changed, self._door, self._running = threading.Condition(), threading.Lock(), 0

    def with_second_try(self, work: Callable[[], tuple[Result, bool]]) -> Result:
        """`work` also says whether a busy machine may be to blame for its result."""
        with self._door, self._changed:
            self._running += 1
        try:
            result, in_doubt = work()
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
        if not in_doubt or not self._alone:
            return work()[0] if in_doubt else result
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            return work()[0]
