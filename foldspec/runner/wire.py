"""Messages to and from a candidate's process: JSON and safetensors behind their lengths, never pickle."""

import json
import socket
import struct
import time
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from foldspec.spec.case import Arrays

_LENGTHS = struct.Struct("<QQ")
MAX_TEXT = 2**20

Message = tuple[dict[str, Any], Arrays]


class Garbled(Exception):
    """What arrived is not a message, or is larger than any right one."""


def encode(header: dict[str, Any], arrays: Arrays | None = None) -> bytes:
    text = json.dumps(header).encode()
    payload = save({name: np.asarray(array, order="C") for name, array in arrays.items()}) if arrays else b""
    return b"".join((_LENGTHS.pack(len(text), len(payload)), text, payload))


def receive(channel: socket.socket, max_bytes: int | None = None, deadline: float | None = None) -> Message:
    """Raises EOFError if the other side is gone, and TimeoutError at the deadline."""
    text_size, payload_size = _LENGTHS.unpack(_read(channel, _LENGTHS.size, deadline))
    if max_bytes is not None and (text_size > MAX_TEXT or payload_size > max_bytes):
        raise Garbled
    text, payload = _read(channel, text_size, deadline), _read(channel, payload_size, deadline)
    try:
        header, arrays = json.loads(text), load(payload) if payload else {}
    except (ValueError, LookupError, TypeError, RecursionError, SafetensorError):
        raise Garbled from None
    if not isinstance(header, dict):
        raise Garbled
    return header, arrays


def _read(channel: socket.socket, size: int, deadline: float | None) -> bytes:
    chunks = []
    while size:
        if deadline is not None:
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError
            channel.settimeout(remaining)
        chunk = channel.recv(size if deadline is None else min(size, 2**22), socket.MSG_WAITALL)
        if not chunk:
            raise EOFError
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)
