"""A model's samples: JSON Lines, perhaps compressed or on standard input, and bigcode's generations.json."""

import gzip
import io
import json
import math
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from foldspec.authoring import registry
from foldspec.definition.spec import Spec
from foldspec.reporting.starter import preamble
from foldspec.runner.submission import MAX_SOURCE_BYTES, Submission, from_source
from foldspec.support.errors import FoldspecError

STANDARD_INPUT = Path("-")
_SUFFIXES = (".jsonl", ".jsonl.gz", ".json", ".json.gz")
_MAX_JSON_CHARACTERS = 2**28
# A file is not samples if none of its first so many lines is one.
_FIRST_LINES = 100
_WANTED = (
    'Each line must be a JSON object with text under "solution" or "completion", or the whole a list of lists of texts'
)


def is_samples(path: Path) -> bool:
    return path == STANDARD_INPUT or path.name.lower().endswith(_SUFFIXES)


class Samples:
    """It reads as far as its first sample at once, so that a wrong file is refused before any work is done.

    Those for another exercise are counted in `skipped`.
    """

    def __init__(self, path: Path, spec: Spec) -> None:
        self._path, self._name = path, "stdin" if path == STANDARD_INPUT else str(path)
        self._exercise, self._prompt, self.skipped = spec.name, preamble(spec), 0
        self._rest, self._first = self._read(), list[Submission]()
        for sample in self._rest:
            self._first.append(sample)
            if not sample.unreadable or len(self._first) == _FIRST_LINES:
                break
        if not self.skipped and all(each.unreadable for each in self._first):
            cause = f"{self._first[0].name}: {self._first[0].unreadable}" if self._first else "It is empty."
            raise FoldspecError(f"{self._name} holds no samples. {_WANTED}. {cause}")

    def __iter__(self) -> Iterator[Submission]:
        return chain(self._first, self._rest)

    def _read(self) -> Iterator[Submission]:
        try:
            with self._opened() as text:
                lines = ((number, line) for number, line in enumerate(_lines(text), start=1) if line.strip())
                number, first = next(lines, (0, ""))
                if first.lstrip().startswith("[") and ".jsonl" not in self._path.name.lower():
                    yield from self._generations(first + text.read(_MAX_JSON_CHARACTERS))
                elif first:
                    samples = (self._line(f"{self._name}:{n}", line) for n, line in chain([(number, first)], lines))
                    yield from filter(self._is_ours, samples)
        except (OSError, EOFError, zlib.error) as error:
            raise FoldspecError(f"cannot read {self._name}: {getattr(error, 'strerror', None) or error}") from None

    def _opened(self) -> TextIO:
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        raw: Any = sys.stdin.buffer if self._path == STANDARD_INPUT else opener(self._path, "rb")
        return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape")

    def _generations(self, text: str) -> Iterator[Submission]:
        try:
            tasks = json.loads(text.encode(), parse_constant=str, parse_float=_number)
        except (ValueError, RecursionError) as error:
            cause = f"it is over {_MAX_JSON_CHARACTERS >> 20} MB" if len(text) > _MAX_JSON_CHARACTERS else error
            raise FoldspecError(f"{self._name} is not JSON in UTF-8: {cause}") from None
        if not all(isinstance(task, list) for task in tasks):
            samples = (self._sample(f"{self._name}:{number}", each) for number, each in enumerate(tasks, start=1))
            yield from filter(self._is_ours, samples)
            return
        # The file names no task, so the texts must tell which are for this exercise.
        ours = [any(self._exercise in str(each) for each in task) for task in tasks]
        for position, task in enumerate(tasks):
            if any(ours) and not ours[position]:
                self.skipped += len(task)
                continue
            task_id = self._exercise if len(tasks) == 1 else str(position)
            for number, each in enumerate(task):
                yield self._sample(f"{self._name}:{position}:{number}", {"task_id": task_id, "solution": each})

    def _line(self, name: str, line: str) -> Submission:
        if len(line) > MAX_SOURCE_BYTES:
            return Submission(name, unreadable=f"The line is longer than the limit of {MAX_SOURCE_BYTES >> 20} MB.")
        try:
            return self._sample(name, json.loads(line.encode(), parse_constant=str, parse_float=_number))
        except UnicodeError:
            unzip = ", and unpack it if it is compressed" if self._path == STANDARD_INPUT else ""
            return Submission(name, unreadable=f"The line is not UTF-8 text. Save the file as UTF-8{unzip}.")
        except (ValueError, RecursionError) as error:
            return Submission(
                name, unreadable=f"The line is not one JSON object in UTF-8: {getattr(error, 'msg', error)}."
            )

    def _sample(self, name: str, fields: object) -> Submission:
        if not isinstance(fields, dict):
            return Submission(name, unreadable="The line is not a JSON object.")
        text = next((fields[key] for key in ("solution", "completion") if isinstance(fields.get(key), str)), None)
        if text is None:
            return Submission(name, unreadable='The line has no text under "solution" or "completion".', extra=fields)
        return replace(from_source(name, text), form="reply", prompt=self._prompt, extra=fields)

    def _is_ours(self, sample: Submission) -> bool:
        task = str(sample.extra.get("task_id"))
        is_foreign = self._exercise not in task and any(name in task for name in registry.BUILT_IN)
        self.skipped += is_foreign
        return not is_foreign


def _number(text: str) -> float | str:
    """JSON has no infinity, so a number beyond a float's range stays text."""
    return float(text) if math.isfinite(float(text)) else text


def _lines(text: TextIO) -> Iterator[str]:
    """An overlong line is cut just past the limit. The rest of it is skipped only once the next line is asked for."""
    while line := text.readline(MAX_SOURCE_BYTES + 1):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(MAX_SOURCE_BYTES)
