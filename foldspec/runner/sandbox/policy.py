"""What a candidate's process may use."""

from dataclasses import dataclass, replace
from pathlib import Path

from foldspec.support.errors import FoldspecError

# Set in the environment of a candidate's process, where foldspec cannot run.
CANDIDATE_MARK = "FOLDSPEC_CANDIDATE"

CPU_SECONDS = 10.0
# As multiples of the CPU seconds of one small call.
LOAD_TIME = 3
LARGE_CALL = 3
COMPILED_CALL = 12
LIFETIME = 30
# A process that sleeps uses no CPU, so it is also stopped once it has run or slept for this multiple of a limit.
WALL_CLOCK = 3
# The exit status of a process that ends itself at its limit.
OUT_OF_TIME = 152

MEMORY_BYTES = 3 * 2**30
FILE_BYTES = 16 * 2**20
SCRATCH_BYTES = 64 * 2**20
SCRATCH_FILES = 1000
OPEN_FILES = 64
THREADS = 64


@dataclass(frozen=True)
class Policy:
    """`torch_only` is grading's rule for imports and reading. Nothing in `hidden` can be read by a confined process,
    even inside a folder that can. `user` names the account that root switches a candidate to. One that `has_a_gpu`
    is limited only in the time of each call."""

    confined: bool
    torch_only: bool = False
    hidden: tuple[str, ...] = ()
    cpu_seconds: float = CPU_SECONDS
    user: str | None = None
    memory_bytes: int = MEMORY_BYTES
    has_a_gpu: bool = False

    def on(self, device: str) -> "Policy":
        if str(device).strip().lower() != "cuda":
            return self
        if self.confined:
            raise FoldspecError(
                "--device cuda needs --no-sandbox: CUDA opens device files and sockets, and Triton starts compilers, "
                "all of which the sandbox forbids. Use it only for code that you trust"
            )
        # Any call may be the one that compiles.
        return replace(self, torch_only=False, has_a_gpu=True, cpu_seconds=COMPILED_CALL * self.cpu_seconds)


@dataclass(frozen=True)
class Order:
    """What one new process is for. `folder` holds the modules that a candidate may import as neighbours.

    With `service`, the process runs no candidate but that module of ours, unconfined.
    """

    folder: str | None = None
    service: str | None = None
    more_memory: int = 0
    form: str = ""


def files_of_exercise(exercise: object) -> tuple[str, ...]:
    """The file that declares it, and what Python may have compiled of that."""
    file = Path(getattr(exercise, "file", None) or str(exercise).partition("::")[0]).resolve()
    return (
        tuple(map(str, [file, *file.parent.glob(f"__pycache__/{file.stem}.*")])) if exercise and file.is_file() else ()
    )
