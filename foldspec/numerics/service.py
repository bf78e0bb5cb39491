"""A process that runs references for the checker, which so never imports torch. No candidate can reach its socket."""

import os
import pickle
import socket
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from foldspec.errors import FoldspecError
from foldspec.runner import wire


def send(channel: socket.socket, value: object) -> None:
    buffers: list[pickle.PickleBuffer] = []
    text = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    parts: list[bytes | memoryview] = [text, *(buffer.raw() for buffer in buffers)]
    wire.send(channel, wire.encode({"sizes": [len(part) for part in parts]}, map(wire.as_array, parts)))


def receive(channel: socket.socket) -> Any:
    header, payload = wire.receive(channel)
    text, *buffers = wire.arrays_in(payload, [("uint8", (size,)) for size in header["sizes"]])
    return pickle.loads(text.data, buffers=buffers)


@cache
def function_in(source: str, name: str) -> Callable[..., Any]:
    names: dict[str, Any] = {}
    exec(source, names)
    return cast(Callable[..., Any], names[name])


def serve(channel: socket.socket) -> None:
    from foldspec.numerics.reference import derive

    # The checker has work of its own that nothing else can do, and should get a core first.
    if hasattr(os, "nice"):
        os.nice(5)
    while True:
        source, cases = receive(channel)
        try:
            send(channel, [derive(function_in(source, case.signature.name), case) for case in cases])
        except FoldspecError as error:
            send(channel, error)
