"""What a tracer has reported of one candidate, over all of its calls. Nothing in a report is trusted."""

from collections import defaultdict
from itertools import groupby
from pathlib import PurePath
from typing import Any

from foldspec.runner.wire import Garbled

_MOST_KEPT = 20_000
_MOST_LISTED = 12


class Trace:
    """A branch is one outcome of a conditional jump, named JUMP>TARGET."""

    def __init__(self) -> None:
        self.numbers: set[float] = set()
        self.counts_in_floats = False
        self._branches: set[str] = set()
        self._lines: set[tuple[str, int]] = set()
        self._ran: set[tuple[str, int]] = set()

    def add(self, news: Any) -> frozenset[str]:
        """Returns the branches that the call took."""
        try:
            branches = frozenset(str(each)[:200] for each in news.get("branches", ()))
            self.counts_in_floats |= bool(news.get("counts_in_floats"))
            if len(self._branches) + len(self._lines) + len(self._ran) + len(self.numbers) < _MOST_KEPT:
                self._branches |= branches
                self.numbers.update(number for number in news.get("numbers", ()) if 0 < number < 1e300)
                for key, known in (("lines", self._lines), ("ran", self._ran)):
                    known.update((str(path)[-300:], int(line)) for path, line in news.get(key, ()))
        except (AttributeError, TypeError, ValueError, OverflowError):
            raise Garbled from None
        return branches & self._branches

    def never_ran(self) -> list[str]:
        """For each file, its name and the ranges of lines."""
        files: dict[str, list[str]] = defaultdict(list)
        for (path, missed), run in groupby(sorted(self._lines), lambda line: (line[0], line not in self._ran)):
            first, *rest = (line for _, line in run)
            if missed:
                files[PurePath(path).name].append(f"{first}-{rest[-1]}" if rest else str(first))
        return [
            f"{name}, line{'' if ranges[0].isdigit() and len(ranges) == 1 else 's'} "
            f"{', '.join(ranges[:_MOST_LISTED])}{' and more' if len(ranges) > _MOST_LISTED else ''}"
            for name, ranges in files.items()
        ]
