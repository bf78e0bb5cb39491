"""A candidate's standard streams. They are real text streams, since scripts reconfigure, wrap and close theirs."""

import io
import os
import sys
from contextlib import suppress

from foldspec.runner.protocol import MOST_PRINTED

# One character more than is shown tells that the rest was cut. UTF-8 takes up to four bytes for each.
_MOST_BYTES = 4 * (MOST_PRINTED + 1)


class _Sink(io.RawIOBase):
    def __init__(self, kept: bytearray, name: str, descriptor: int) -> None:
        self._kept, self.name, self._descriptor = kept, name, descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._kept += data[: _MOST_BYTES - len(self._kept)]
        return len(data)

    def fileno(self) -> int:
        return self._descriptor


class Capture:
    def __init__(self) -> None:
        self._kept = bytearray()
        # Held here, since a text stream that is dropped closes the buffer that its replacement has wrapped.
        self._streams = [
            io.TextIOWrapper(_Sink(self._kept, name, number), "utf-8", "backslashreplace", "\n", write_through=True)
            for number, name in enumerate(("<stdout>", "<stderr>"), start=1)
        ]
        sys.stdout, sys.stderr = self._streams
        # The process's own has been read from, after which it cannot be reconfigured.
        sys.stdin = open(os.devnull, encoding="utf-8")  # noqa: PTH123, SIM115

    def take(self) -> str:
        """What was printed since the last time."""
        # Text left in a buffer would show with a later case, which may be a public one.
        for stream in (sys.stdout, sys.stderr, *self._streams):
            with suppress(Exception):
                stream.flush()
        text = self._kept.decode(errors="replace")[: MOST_PRINTED + 1]
        self._kept.clear()
        return text
