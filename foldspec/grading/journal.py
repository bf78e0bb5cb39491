"""The results of a run of `grade` so far, from which the same command goes on if the run is cut short."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from foldspec import __version__
from foldspec.reporting.report import Report
from foldspec.runner.submission import Submission

FOLDER = Path(".foldspec")


class Journal:
    """`settings` hold the suite's checksum, so nobody who lacks the suite can plant a journal.

    Where the working folder cannot be written, nothing is kept.
    """

    def __init__(self, *settings: object) -> None:
        tag = hashlib.sha256(repr((__version__, settings)).encode()).hexdigest()[:32]
        self.path, self._earlier = FOLDER / f"grade-{tag}.jsonl", dict[str, str]()
        self._file: TextIO | None = None
        with suppress(OSError):
            FOLDER.mkdir(exist_ok=True)
            self._file = open(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8")  # noqa: PTH123, SIM115
            # The last line may be cut short.
            whole = [line for line in self._file if line.endswith("}\n")]
            self._earlier = {key: record for key, _, record in (line.partition(" ") for line in whole)}
            self._file.write("\n")

    @property
    def is_kept(self) -> bool:
        return self._file is not None

    @property
    def earlier(self) -> int:
        return len(self._earlier)

    def find(self, submission: Submission) -> Report | None:
        """Only for the very same content."""
        with suppress(KeyError, ValueError):
            return Report.from_dict(json.loads(self._earlier[_key(submission)]))
        return None

    def add(self, submission: Submission, report: Report) -> None:
        if self._file and not submission.unreadable:
            with suppress(OSError):
                print(_key(submission), json.dumps(report.as_dict()), file=self._file, flush=True)

    def discard(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
            self.path.unlink()
            FOLDER.rmdir()


def _key(submission: Submission) -> str:
    return hashlib.sha256(ascii(submission).encode()).hexdigest()
