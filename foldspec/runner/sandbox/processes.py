"""Starting a helper process that runs this same copy of foldspec."""

import os
import sys
from pathlib import Path
from typing import IO

import foldspec
from foldspec.runner.sandbox.policy import Policy
from foldspec.support.errors import FoldspecError

_BOOTSTRAP = (
    "import sys; sys.path.insert(0, {!r}); import foldspec; del sys.path[0]; import {} as module; module.main()"
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# What Python needs to find its packages, and torch to choose its kernels. The rest may hold credentials.
_PASSED_ON = ("HOME", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "ATEN_CPU_CAPABILITY")
_ON_WINDOWS = ("SYSTEMROOT", "APPDATA", "USERPROFILE", "TEMP")
# The most that malloc keeps of what is freed, in bytes and as one part of a candidate's memory.
_MOST_KEPT, _KEPT_SHARE = 2**27, 16
_SETTINGS = {
    **ONE_THREAD,
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    # So that Inductor stays within the limits on threads and files, and a plot opens no window.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
    "MPLBACKEND": "agg",
}
WITHOUT_A_GPU = {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "1"}


def command(module: str) -> list[str]:
    """-P keeps the working folder, whose files may be anyone's, off the import path."""
    return [sys.executable, "-P", "-c", _BOOTSTRAP.format(str(Path(foldspec.__file__).parent.parent), module)]


def environment(policy: Policy) -> dict[str, str]:
    trusted = not policy.confined and not policy.torch_only
    inherited = {name: value for name, value in os.environ.items() if trusted or name in (*_PASSED_ON, *_ON_WINDOWS)}
    # Page faults are most of a large case's cost in a new process: use huge pages, and keep some of what is freed.
    kept = min(_MOST_KEPT, policy.memory_bytes // _KEPT_SHARE)
    malloc = ":".join(
        f"glibc.malloc.{x}" for x in ("hugetlb=1", f"mmap_threshold={kept // 8}", f"trim_threshold={kept}")
    )
    own = _SETTINGS | {"GLIBC_TUNABLES": malloc} | ({} if policy.has_a_gpu else WITHOUT_A_GPU)
    return {"PATH": f"{os.defpath}{os.pathsep}/sbin"} | inherited | own


def failure(what: str, stderr: IO[bytes]) -> FoldspecError:
    """The error for a helper process that has ended, with the last line that it wrote."""
    last_words = []
    if not stderr.closed:
        stderr.seek(0)
        last_words = stderr.read().decode(errors="replace").strip().splitlines()[-1:]
    return FoldspecError(": ".join([what, *last_words]))
