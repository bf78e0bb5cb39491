"""What a process does before it is anyone's, whether it is then forked or used itself."""

import contextlib
import importlib
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from foldspec import PUBLIC_MODULES
from foldspec.runner.inside.dependencies import Lookups
from foldspec.runner.sandbox.policy import Order

if TYPE_CHECKING:
    from foldspec.runner.inside.surroundings import Surroundings

# These link against system libraries, which a graded submission cannot open.
_LINKED_MODULES = ("bz2", "ctypes", "decimal", "hashlib", "lzma", "pyexpat", "sqlite3", "ssl", "uuid", "zlib")


def import_torch() -> frozenset[str]:
    """Returns the top-level packages that torch needs."""
    lookups = Lookups()
    with lookups.noting():
        import torch

    for name in (*_LINKED_MODULES, *PUBLIC_MODULES):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    torch.set_num_threads(1)
    # With a GPU in sight, backward starts threads, after which no fork could run one.
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        first_backward()
    return lookups.packages()


def first_backward() -> None:
    import torch

    for dtype in (torch.float32, torch.float64):
        square = torch.ones(2, 2, dtype=dtype, requires_grad=True)
        (square @ square).erf().log_softmax(0).sum().backward()  # type: ignore[no-untyped-call]


def prepare_for(order: Order) -> str | None:
    """Returns what is missing, if anything."""
    from foldspec.runner.inside import notebook, replies

    try:
        if order.form == "notebook":
            notebook.transformer()
        elif order.form == "reply":
            replies.markdown()
    except ImportError as error:
        return f"reading a {order.form} needs {error.name}; install it with pip"
    return None


def serve(channel: socket.socket, order: Order, around: "Surroundings", scratch: Path) -> NoReturn:
    from foldspec.runner.inside import worker

    try:
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
        if order.service:
            importlib.import_module(order.service).serve(channel)
        else:
            worker.serve(channel, around, scratch, order.folder, order.more_memory)
    finally:
        os._exit(1)
