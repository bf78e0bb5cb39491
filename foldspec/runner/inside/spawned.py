"""The program of a process that was spawned. It imports torch, and then waits to be told what it is for."""

import json
import os
import socket
import sys
import threading
from pathlib import Path

from foldspec.runner.inside import warming
from foldspec.runner.sandbox.policy import Order, Policy


def main() -> None:
    packages = warming.import_torch()
    from foldspec.runner.inside.surroundings import Surroundings
    from foldspec.runner.sandbox import confinement

    confinement.die_with_parent()
    policy, ordered, where = json.loads(sys.stdin.readline())
    order, around = Order(**ordered), Surroundings.of(Policy(**policy), packages)
    if missing := warming.prepare_for(order):
        sys.exit(missing)
    channel = socket.create_connection(("127.0.0.1", where["port"]))
    channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    channel.sendall(where["token"].encode())
    parent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    # A thread that began before the guards would be outside them.
    if not around.files and not around.calls:
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    warming.serve(channel, order, around, Path(where["scratch"]))


def _end_with(parent: int) -> None:
    os.read(parent, 1)
    os._exit(1)
