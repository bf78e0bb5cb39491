"""Starting a helper process that runs this same copy of foldspec."""

import sys
from pathlib import Path

import foldspec

_BOOTSTRAP = (
    "import sys; sys.path.insert(0, {!r}); import foldspec; del sys.path[0]; import {} as module; module.main()"
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def command(module: str) -> list[str]:
    """-P keeps the working folder, whose files may be anyone's, off the import path."""
    return [sys.executable, "-P", "-c", _BOOTSTRAP.format(str(Path(foldspec.__file__).parent.parent), module)]
