"""Results on stdout, and progress on a terminal's stderr."""

import json
import sys
from typing import Any, Self

import typer

_COLOURS = {"PASS": "green", "FAIL": "red", "TIMEOUT": "yellow", "INVALID": "yellow"}


class Output:
    def __init__(self, activity: str, total: int | None = None) -> None:
        self._progress = None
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
        self.__exit__()
        typer.echo(typer.style(word, _COLOURS[word], bold=True) + space + rest if word in _COLOURS else text)
        self.__enter__()
