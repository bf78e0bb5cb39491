"""The suites of one Grader: opened as they are needed, and closed again when they would take too much memory."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from foldspec.definition.validity import suggestion
from foldspec.suites import catalogue, storage
from foldspec.support.errors import FoldspecError

Held = TypeVar("Held")
# Bytes in memory for each on disk, of which up to 4 were measured.
_SWELLING = 5


class OpenSuites(Generic[Held]):
    """It is not safe between threads. The one that was used last stays, whatever its size."""

    def __init__(self, folder: Path, room: int, hold: Callable[[storage.Suite], Held]) -> None:
        self._folder, self._room, self._hold = folder, room, hold
        self._open: dict[str, tuple[int, Held]] = {}

    def get(self, exercise: str | None) -> Held:
        name = str(exercise)
        if name not in self._open:
            folders = catalogue.suites_in(self._folder)
            if name not in folders:
                what = f"has no suite for {name:.80}" if exercise else "holds several suites, so pass exercise="
                raise FoldspecError(f"{self._folder} {what}. {suggestion(exercise or '', folders)}")
            size = _SWELLING * sum(each.stat().st_size for each in folders[name].iterdir())
            while self._open and size + sum(each for each, _ in self._open.values()) > self._room:
                del self._open[next(iter(self._open))]
            self._open[name] = size, self._hold(storage.read_suite(folders[name]))
        self._open[name] = self._open.pop(name)
        return self._open[name][1]

    def clear(self) -> None:
        self._open.clear()
