"""A model's samples: JSON Lines, perhaps compressed or on standard input, or a JSON list."""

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

from foldspec.grading import responses
from foldspec.grading.tasks import TaskFilter, TaskRouter
from foldspec.runner.submission import Submission, from_source
from foldspec.support.errors import FoldspecError

STANDARD_INPUT = Path("-")
_SUFFIXES = (".jsonl", ".jsonl.gz", ".json", ".json.gz")
_MAX_JSON_CHARACTERS = 2**28
# One line may hold hundreds of replies.
_MAX_LINE_CHARACTERS = 2**26
# A file is not samples if none of its first so many lines is one.
_FIRST_LINES = 100
_WANTED = (
    'Each line must be a JSON object with text under "solution" or "completion", or a record of a batch API or of '
    "lm-evaluation-harness; or the whole must be a list of lists of texts"
)

# A sample, after what tells its task from others.
_Entry = tuple[str | None, Submission]


def is_samples(path: Path) -> bool:
    return path == STANDARD_INPUT or path.name.lower().endswith(_SUFFIXES)


class Samples:
    """It reads as far as its first sample at once, so that a wrong file is refused before any work is done.

    It counts the samples that are `skipped` as another exercise's, and a batch's requests that `failed`.
    """

    def __init__(self, path: Path, tasks: TaskFilter | TaskRouter) -> None:
        self._path, self._name = path, "stdin" if path == STANDARD_INPUT else str(path)
        self._exercise, self.failed = tasks.usual_id, 0
        self._tasks, self._filters = tasks, dict[str, object]()
        self._rest, self._first = self._read(), list[_Entry]()
        for task, sample in self._rest:
            self._first.append((task, sample))
            if not sample.unreadable or len(self._first) == _FIRST_LINES:
                break
        if self.failed and not self._first:
            raise FoldspecError(f"{self._name} holds no samples: each request of the batch has failed.")
        if all(sample.unreadable for _, sample in self._first):
            cause = next((f"{sample.name}: {sample.unreadable}" for _, sample in self._first), "It is empty.")
            raise FoldspecError(f"{self._name} holds no samples. {_WANTED}. {cause}")

    @property
    def skipped(self) -> int:
        return self._tasks.skipped

    def __iter__(self) -> Iterator[Submission]:
        return self._tasks.ours(chain(self._first, self._rest))

    def _read(self) -> Iterator[_Entry]:
        try:
            with self._opened() as text:
                lines = ((number, line) for number, line in enumerate(_lines(text), start=1) if line.strip())
                number, first = next(lines, (0, ""))
                # UTF-16 has a null byte beside each ASCII character, or else starts with a mark that is not UTF-8.
                if "\0" in first or first.startswith("\udcff\udcfe"):
                    unzip = ", or unpack it if it is compressed" if self._path.suffix.lower() != ".gz" else ""
                    raise FoldspecError(
                        f"{self._name} is not UTF-8 text. It may be UTF-16, as from PowerShell's `>`. "
                        f"Save it as UTF-8{unzip}."
                    )
                if first.lstrip().startswith("[") and ".jsonl" not in self._path.name.lower():
                    yield from self._generations(first + text.read(_MAX_JSON_CHARACTERS))
                elif first:
                    for each, line in chain([(number, first)], lines):
                        yield from self._line(f"{self._name}:{each}", line)
        except (OSError, EOFError, zlib.error) as error:
            raise FoldspecError(f"cannot read {self._name}: {getattr(error, 'strerror', None) or error}") from None

    def _opened(self) -> TextIO:
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        raw: Any = sys.stdin.buffer if self._path == STANDARD_INPUT else opener(self._path, "rb")
        return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape")

    def _generations(self, text: str) -> Iterator[_Entry]:
        try:
            tasks = _decoded(text)
        except (ValueError, RecursionError) as error:
            cause = f"it is over {_MAX_JSON_CHARACTERS >> 20} MB" if len(text) > _MAX_JSON_CHARACTERS else error
            raise FoldspecError(f"{self._name} is not JSON in UTF-8: {cause}") from None
        if not all(isinstance(task, list) for task in tasks):
            for number, each in enumerate(tasks, start=1):
                yield from self._record(f"{self._name}:{number}", each)
            return
        for position, task in enumerate(tasks):
            task_id = self._exercise if len(tasks) == 1 else str(position)
            for number, each in enumerate(task):
                yield from self._record(f"{self._name}:{position}:{number}", {"task_id": task_id, "solution": each})

    def _line(self, name: str, line: str) -> list[_Entry]:
        if len(line) > _MAX_LINE_CHARACTERS:
            cause = f"The line is longer than the limit of {_MAX_LINE_CHARACTERS >> 20} MB."
        else:
            try:
                return self._record(name, _decoded(line))
            except UnicodeError:
                cause = "The line is not UTF-8 text. Save the file as UTF-8."
            except (ValueError, RecursionError) as error:
                cause = f"The line is not one JSON object in UTF-8: {getattr(error, 'msg', error)}."
        return [(None, Submission(name, unreadable=cause))]

    def _record(self, name: str, fields: object) -> list[_Entry]:
        if not isinstance(fields, dict):
            return [(None, Submission(name, unreadable="The line is not a JSON object."))]
        task = str(fields["task_id"]) if "task_id" in fields else None
        text = next((fields[key] for key in ("solution", "completion") if isinstance(fields.get(key), str)), None)
        if text is not None:
            return [(task, self._sample(name, text, fields))]
        task_id = fields.get("task_id")
        if (request := responses.request_id(fields)) is not None:
            if responses.has_failed(fields):
                self.failed += 1
                return []
            # Each request has an id of its own, and pass@k is over them all.
            task, task_id = str(request), self._exercise
        elif "doc_id" in fields:
            if self._is_logged_again(fields):
                return []
            document = fields.get("doc")
            task_id = document.get("task_id", fields["doc_id"]) if isinstance(document, dict) else fields["doc_id"]
            task = str(task_id)
        if not (texts := responses.replies_in(fields)):
            cause = 'The line has no text under "solution" or "completion", and no reply of a model.'
            return [(task, Submission(name, unreadable=cause, extra=fields))]
        others = {"task_id": task_id} | {key: fields[key] for key in fields if key not in responses.CONTAINERS}
        return [
            (task, self._sample(f"{name}:{number}" if len(texts) > 1 else name, text, others | {"completion": text}))
            for number, text in enumerate(texts)
        ]

    def _sample(self, name: str, text: str, fields: dict[str, Any]) -> Submission:
        return replace(from_source(name, text), form="reply", extra=fields)

    def _is_logged_again(self, fields: dict[str, Any]) -> bool:
        """lm-evaluation-harness writes a document's replies once for each of its filters."""
        document = str([fields["doc_id"], fields.get("doc_hash")])
        return self._filters.setdefault(document, fields.get("filter")) != fields.get("filter")


def _decoded(text: str) -> Any:
    # Raises for the bytes that were not UTF-8.
    text.encode()
    return json.loads(text, parse_constant=str, parse_float=_number)


def _number(text: str) -> float | str:
    """JSON has no infinity, so a number beyond a float's range stays text."""
    return float(text) if math.isfinite(float(text)) else text


def _lines(text: TextIO) -> Iterator[str]:
    """An overlong line is cut just past the limit. The rest of it is skipped only once the next line is asked for."""
    while line := text.readline(_MAX_LINE_CHARACTERS + 1):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(_MAX_LINE_CHARACTERS)
