"""Messages to and from a candidate's process: JSON and the bytes of arrays behind their lengths, never pickle."""

import json
import selectors
import socket
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from foldspec.definition.case import Array

_LENGTHS = struct.Struct("<QQ")
_ALIGNMENT = 8
# A smaller message is sent in one piece, and the arrays of a larger one straight from their own memory.
_JOINED_BYTES = 2**20
# Below this, a copy costs less than a view.
_COPIED_BYTES = 2**14
_READ_AHEAD = 2**17
MAX_TEXT = 2**20
_NOTHING: Array = np.empty(0, np.uint8)

# The header, and the payload as bytes.
Message = tuple[dict[str, Any], Array]
# Called while a socket with a timeout makes little progress. It raises to give up.
Check = Callable[[], None] | None
Form = tuple[str, Sequence[int]]


class Garbled(Exception):
    """What arrived is not a message, or is larger than any right one."""


def encode(header: dict[str, Any], arrays: Iterable[Array] = ()) -> list[bytes | memoryview]:
    text, size = json.dumps(header).encode(), 0
    text += b" " * (-len(text) % _ALIGNMENT)
    parts: list[bytes | memoryview] = []
    for array in arrays:
        gap = -array.nbytes % _ALIGNMENT
        parts += [array.tobytes() if array.nbytes < _COPIED_BYTES else np.ascontiguousarray(array).data, bytes(gap)]
        size += array.nbytes + gap
    parts.insert(0, _LENGTHS.pack(len(text), size) + text)
    return [b"".join(parts)] if size < _JOINED_BYTES else parts


def send(channel: socket.socket, parts: Iterable[bytes | memoryview], check: Check = None) -> None:
    for part in parts:
        rest = memoryview(part).cast("B")
        while rest:
            with suppress(TimeoutError):
                rest = rest[channel.send(rest) :]
            if rest and check:
                check()


class Inbox:
    """One channel's messages. All that has arrived is read at once, since a read may cost a switch of threads."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._held = channel, _NOTHING

    @property
    def is_empty(self) -> bool:
        return not self._held.size

    @property
    def has_arrivals(self) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._channel, selectors.EVENT_READ)
            return bool(selector.select(0))

    def receive(self, max_bytes: int | None = None, check: Check = None) -> Message:
        """Raises EOFError if the other side is gone."""
        text_size, payload_size = _LENGTHS.unpack(self._take(_LENGTHS.size, check).data)
        if max_bytes is not None and (text_size > MAX_TEXT or payload_size > max_bytes):
            raise Garbled
        body = self._take(text_size + payload_size, check)
        try:
            header = json.loads(str(body[:text_size].data, "utf-8"))
        except (ValueError, RecursionError):
            raise Garbled from None
        if not isinstance(header, dict):
            raise Garbled
        return header, body[text_size:]

    def _take(self, size: int, check: Check) -> Array:
        if (filled := self._held.size) < size:
            buffer = np.empty(size + _READ_AHEAD, np.uint8)
            buffer[:filled] = self._held
            while filled < size:
                with suppress(TimeoutError):
                    if not (count := self._channel.recv_into(buffer[filled:].data)):
                        raise EOFError
                    filled += count
                if filled < size and check:
                    check()
            # In place, so that a message which is kept holds no idle memory.
            buffer.resize(filled, refcheck=False)
            self._held = buffer
        taken, rest = self._held[:size], self._held[size:]
        # Even an empty view would keep a large message alive.
        self._held = rest if rest.size else _NOTHING
        return taken


def arrays_in(payload: Array, forms: Iterable[Form]) -> list[Array]:
    """Views of the payload, which must hold exactly arrays of these dtypes and shapes."""
    arrays, start = [], 0
    try:
        for dtype, shape in forms:
            arrays.append(np.ndarray(shape, dtype, payload, start))
            start += arrays[-1].nbytes + -arrays[-1].nbytes % _ALIGNMENT
    except (TypeError, ValueError):
        raise Garbled from None
    if start != payload.size:
        raise Garbled
    return arrays


def as_array(content: bytes | memoryview) -> Array:
    return np.frombuffer(content, np.uint8)


def size_of(forms: Iterable[Form]) -> int:
    return sum(np.dtype(dtype).itemsize * prod(shape) + _ALIGNMENT for dtype, shape in forms)
