"""Submissions from files, folders and samples.jsonl, read one at a time."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from foldspec import registry
from foldspec.errors import FoldspecError
from foldspec.spec.signature import Signature
from foldspec.starter import preamble
from foldspec.submission import MAX_SOURCE_BYTES, Submission, from_source, read_submission

_SUFFIXES = (".py", ".ipynb")
_CLUTTER = (".", "__pycache__", "__MACOSX")


def files_in(folder: Path) -> list[Path]:
    found = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(_CLUTTER)]
        found += [Path(place, name) for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith(".")]
    return sorted(found)


def read_found(path: Path) -> Submission:
    """A file that a folder turned out to hold is its author's doing, whatever it is."""
    # A link could point at the suite or at someone else's solution, and we would read it with our own rights.
    if path.is_symlink():
        return Submission(str(path), unreadable="The file is a symbolic link. Submit the file itself.")
    return replace(read_submission(path), missing=False)


class Collection:
    """Lines of a samples.jsonl whose task_id names another exercise are counted in `skipped`."""

    def __init__(self, paths: Iterable[Path], signature: Signature) -> None:
        self._signature, self.skipped = signature, 0
        self._sources = [(path, files_in(path) if path.is_dir() else None) for path in paths]
        for path in (path for path, found in self._sources if found == []):
            raise FoldspecError(f"{path} holds no .py or .ipynb file")

    def known_total(self) -> int | None:
        if any(_is_samples(path) for path, _ in self._sources):
            return None
        return sum(len(found or [path]) for path, found in self._sources)

    def __iter__(self) -> Iterator[Submission]:
        for path, found in self._sources:
            if found:
                yield from map(read_found, found)
            elif _is_samples(path) and path.is_file():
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
        fields = json.loads(line.encode(), parse_constant=str)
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
