"""One value from a hypothesis strategy, fixed by a seed alone."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any, TypeVar

from hypothesis import given, settings
from hypothesis import strategies as st

from foldspec.definition.generator import Rng
from foldspec.support.errors import FoldspecError

T = TypeVar("T")

_BYTES = 2048
_MOST_KNOWN = 4096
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
    for attempt in range(attempts):
        if drawn := _drawn_from(rng.bytes(_BYTES << min(attempt, 4)), strategy):
            return drawn[0]
    raise Rejected(f"a strategy rejected {attempts} draws in a row: {strategy!r:.200}")


def draw_each(strategies: Sequence[st.SearchStrategy[Any]], rng: Rng) -> list[Any]:
    """As from a tuple of them. Most levels are constants, which would cost as much to draw as the rest."""
    varying = [each for each in strategies if not _constant(each)]
    drawn = iter(draw(st.tuples(*varying), rng) if varying else ())
    return [(_constant(each) or [next(drawn)])[0] for each in strategies]


@lru_cache(_MOST_KNOWN)
def _constant(strategy: st.SearchStrategy[T]) -> list[T]:
    """The value of a strategy that needs no bytes, and so has no other."""
    return _drawn_from(b"", strategy)


def _drawn_from(source: bytes, strategy: st.SearchStrategy[T]) -> list[T]:
    """Empty if the strategy rejects the bytes, or needs more."""
    with _lock:
        _pending[:] = [strategy]
        _drawing_test().hypothesis.fuzz_one_input(source)
        return _pending[1:]
