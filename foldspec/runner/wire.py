"""Messages to and from a candidate's process: JSON and the bytes of arrays behind their lengths, never pickle."""

import json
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
# Smaller arrays are joined and sent at once, and larger ones straight from their own memory.
_JOINED_BYTES = 2**16
MAX_TEXT = 2**20

# The header, and the payload as bytes.
Message = tuple[dict[str, Any], Array]
# Called while a socket with a timeout makes little progress. It raises to give up.
Check = Callable[[], None] | None
Form = tuple[str, Sequence[int]]


class Garbled(Exception):
    """What arrived is not a message, or is larger than any right one."""


def encode(header: dict[str, Any], arrays: Iterable[Array] = ()) -> list[bytes | memoryview]:
    text, size = json.dumps(header).encode(), 0
    parts: list[bytes | memoryview] = []
    for array in arrays:
        gap = -array.nbytes % _ALIGNMENT
        parts += [array.tobytes() if array.nbytes < _JOINED_BYTES else np.ascontiguousarray(array).data, bytes(gap)]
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


def receive(channel: socket.socket, max_bytes: int | None = None, check: Check = None) -> Message:
    """Raises EOFError if the other side is gone."""
    text_size, payload_size = _LENGTHS.unpack(_read(channel, _LENGTHS.size, check).data)
    if max_bytes is not None and (text_size > MAX_TEXT or payload_size > max_bytes):
        raise Garbled
    gap = -text_size % _ALIGNMENT
    body = _read(channel, text_size + payload_size, check, gap)
    try:
        header = json.loads(body[:text_size].tobytes())
    except (ValueError, RecursionError):
        raise Garbled from None
    if not isinstance(header, dict):
        raise Garbled
    return header, body[text_size:]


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


def _read(channel: socket.socket, size: int, check: Check, skipped: int = 0) -> Array:
    buffer = np.empty(skipped + size, np.uint8)[skipped:]
    rest = buffer.data
    while rest:
        try:
            count = channel.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        except TimeoutError:
            pass
        if rest and check:
            check()
    return buffer
