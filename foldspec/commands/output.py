"""Results on stdout, and progress on a terminal's stderr."""

import json
import os
import sys
from typing import Any, Self

import typer

from foldspec.support.errors import FoldspecError

_COLOURS = {"PASS": "green", "FAIL": "red", "TIMEOUT": "yellow", "INVALID": "yellow"}


class Output:
    """If its reader goes away, as `head` does, the work stops, unless it `has_other_outlets`."""

    def __init__(self, activity: str, total: int | None = None, has_other_outlets: bool = False) -> None:
        self._progress, self._has_other_outlets = None, has_other_outlets
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

            columns = SpinnerColumn(), TextColumn(activity), MofNCompleteColumn(), TimeElapsedColumn()
            self._progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._progress.add_task("", total=total)

    def __enter__(self) -> Self:
        if self._progress:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress:
            self._progress.stop()

    def advance(self) -> None:
        if self._progress:
            self._progress.advance(self._task)

    def record(self, record: dict[str, Any]) -> None:
        self.text(json.dumps(record))

    def text(self, text: str) -> None:
        """Written in one piece, so that an interrupt leaves no half of a result."""
        word, space, rest = text.partition(" ")
        was_showing = bool(self._progress and self._progress.live.is_started)
        self.__exit__()
        try:
            typer.echo(typer.style(word, _COLOURS[word], bold=True) + space + rest if word in _COLOURS else text)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not self._has_other_outlets:
                raise FoldspecError("the output was closed before the run had ended") from None
        if was_showing:
            self.__enter__()
