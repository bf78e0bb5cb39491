"""One value from a hypothesis strategy, fixed by a seed alone."""

import threading
from typing import Any, TypeVar, cast

from hypothesis import given, settings
from hypothesis import strategies as st

from foldspec.errors import FoldspecError
from foldspec.generators.generator import Rng

T = TypeVar("T")

_BYTES = 2048
_ATTEMPTS = 100
_lock = threading.Lock()
_pending: list[Any] = []


@settings(settings.get_profile("default"), database=None)
@given(st.data())
def _draw_pending(data: st.DataObject) -> None:
    _pending.append(data.draw(_pending[0]))


def draw(strategy: st.SearchStrategy[T], rng: Rng) -> T:
    """Hypothesis's own search mixes in constants from every imported module. Fed with bytes, it does not."""
    with _lock:
        for _ in range(_ATTEMPTS):
            _pending[:] = [strategy]
            _draw_pending.hypothesis.fuzz_one_input(rng.bytes(_BYTES))  # type: ignore[attr-defined]
            if len(_pending) > 1:
                return cast(T, _pending.pop())
    raise FoldspecError(f"a strategy rejected {_ATTEMPTS} draws in a row: {strategy!r:.200}")
