"""Submissions from files, folders and samples.jsonl, read one at a time."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from foldspec import registry
from foldspec.grading.folders import Found, found_in, read_found
from foldspec.spec.signature import Signature
from foldspec.starter import preamble
from foldspec.submission import MAX_SOURCE_BYTES, Submission, from_source, read_submission


class Collection:
    """Lines of a samples.jsonl whose task_id names another exercise are counted in `skipped`."""

    def __init__(self, paths: Iterable[Path], signature: Signature) -> None:
        self._signature, self.skipped = signature, 0
        self._sources: list[tuple[Path, list[Found]]] = [
            (path, found_in(path) if _is_folder(path) else []) for path in paths
        ]

    def known_total(self) -> int | None:
        if any(_is_samples(path) for path, _ in self._sources):
            return None
        return sum(len(found or [path]) for path, found in self._sources)

    def __iter__(self) -> Iterator[Submission]:
        for path, found in self._sources:
            if found:
                yield from map(read_found, found)
            elif _is_samples(path) and os.path.isfile(path):  # noqa: PTH113
                yield from self._samples(path)
            else:
                yield read_submission(path)

    def _samples(self, path: Path) -> Iterator[Submission]:
        try:
            with path.open(encoding="utf-8-sig", errors="surrogateescape") as text:
                for number, line in enumerate(_lines(text), start=1):
                    sample = _sample(f"{path}:{number}", line, self._signature) if line.strip() else None
                    if sample and self._is_for_another_exercise(str(sample.extra.get("task_id"))):
                        self.skipped += 1
                    elif sample:
                        yield sample
        except OSError as error:
            yield Submission(str(path), unreadable=f"{path} cannot be read: {error.strerror}.", missing=True)

    def _is_for_another_exercise(self, task: str) -> bool:
        return self._signature.name not in task and any(name in task for name in registry.EXERCISES)


def _is_folder(path: Path) -> bool:
    """Unlike Path.is_dir, it does not raise where there is no permission to look."""
    return os.path.isdir(path)  # noqa: PTH112


def _number(text: str) -> float | str:
    """JSON has no infinity, so a number beyond a float's range stays text."""
    return float(text) if math.isfinite(float(text)) else text


def _is_samples(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


def _lines(text: TextIO) -> Iterator[str]:
    """An overlong line is cut just past the limit, and the rest of it skipped."""
    while line := text.readline(MAX_SOURCE_BYTES + 1):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(MAX_SOURCE_BYTES)


def _sample(name: str, line: str, signature: Signature) -> Submission:
    if len(line) > MAX_SOURCE_BYTES:
        return Submission(name, unreadable=f"The line is longer than the limit of {MAX_SOURCE_BYTES >> 20} MB.")
    try:
        fields = json.loads(line.encode(), parse_constant=str, parse_float=_number)
    except UnicodeError:
        return Submission(name, unreadable="The line is not UTF-8 text. Save the file as UTF-8.")
    except (ValueError, RecursionError) as error:
        return Submission(name, unreadable=f"The line is not one JSON object in UTF-8: {getattr(error, 'msg', error)}.")
    if not isinstance(fields, dict):
        return Submission(name, unreadable="The line is not a JSON object.")
    solution, completion = fields.get("solution"), fields.get("completion")
    if not isinstance(solution, str) and not isinstance(completion, str):
        return Submission(name, unreadable='The line has no text under "solution" or "completion".', extra=fields)
    source = solution.removeprefix("\ufeff") if isinstance(solution, str) else preamble(signature) + str(completion)
    return replace(from_source(name, source), extra=fields)
