"""Starting a helper process that runs this same copy of foldspec."""

import sys
from pathlib import Path
from typing import IO

import foldspec
from foldspec.errors import FoldspecError

_BOOTSTRAP = (
    "import sys; sys.path.insert(0, {!r}); import foldspec; del sys.path[0]; import {} as module; module.main()"
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def command(module: str) -> list[str]:
    """-P keeps the working folder, whose files may be anyone's, off the import path."""
    return [sys.executable, "-P", "-c", _BOOTSTRAP.format(str(Path(foldspec.__file__).parent.parent), module)]


def failure(what: str, stderr: IO[bytes]) -> FoldspecError:
    """The error for a helper process that has ended, with the last line that it wrote."""
    last_words = []
    if not stderr.closed:
        stderr.seek(0)
        last_words = stderr.read().decode(errors="replace").strip().splitlines()[-1:]
    return FoldspecError(": ".join([what, *last_words]))
