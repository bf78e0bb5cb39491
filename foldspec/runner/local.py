"""A callable of the caller's own, run in the caller's process."""

from collections.abc import Callable
from typing import Any

from foldspec.runner.calling import Caller
from foldspec.runner.protocol import Outcome, Request


class LocalSession:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.restart()

    def call(self, request: Request) -> Outcome:
        header, results = self._caller.call(self._function, request.header, request.arrays)
        return request.outcome(header, {name: array.copy() for name, array in results.items()})

    def restart(self) -> None:
        self._caller = Caller(escapes=(KeyboardInterrupt,))
