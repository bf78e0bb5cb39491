"""One value from a hypothesis strategy, fixed by a seed alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

from hypothesis import given, settings
from hypothesis import strategies as st

from foldspec.definition.generator import Rng
from foldspec.support.errors import FoldspecError

T = TypeVar("T")

_BYTES = 2048
_lock = threading.Lock()
_pending: list[Any] = []


class Rejected(FoldspecError):
    """A strategy gave no value."""


def _draw_pending(data: st.DataObject) -> None:
    _pending.append(data.draw(_pending[0]))


@cache
def _drawing_test() -> Any:
    """Made in a thread of its own, since hypothesis refuses `given` inside a user's running test."""
    with ThreadPoolExecutor(1) as pool:
        test = pool.submit(lambda: given(st.data())(_draw_pending)).result()
    return settings(settings.get_profile("default"), database=None)(test)


def draw(strategy: st.SearchStrategy[T], rng: Rng, attempts: int = 100) -> T:
    """Hypothesis's own search mixes in constants from every imported module. Fed with bytes, it does not."""
    with _lock:
        for attempt in range(attempts):
            _pending[:] = [strategy]
            _drawing_test().hypothesis.fuzz_one_input(rng.bytes(_BYTES << min(attempt, 4)))
            if len(_pending) > 1:
                return cast(T, _pending.pop())
    raise Rejected(f"a strategy rejected {attempts} draws in a row: {strategy!r:.200}")
