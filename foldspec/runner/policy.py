"""What a candidate's process may use."""

from dataclasses import dataclass

CPU_SECONDS = 10.0
# As multiples of the CPU seconds of one small call.
LOAD_TIME = 3
LARGE_CALL = 3
LIFETIME = 30
# A process that waits uses no CPU, so it is also stopped at this multiple of each limit on the wall clock.
WALL_CLOCK = 3

MEMORY_BYTES = 3 * 2**30
FILE_BYTES = 16 * 2**20
SCRATCH_BYTES = 64 * 2**20
SCRATCH_FILES = 1000
OPEN_FILES = 64
THREADS = 64


@dataclass(frozen=True)
class Policy:
    """`torch_only` is grading's rule for imports and reading. Nothing in `hidden` can be read by a confined process,
    even inside a folder that can. `user` names the account that root switches a candidate to."""

    confined: bool
    torch_only: bool = False
    hidden: tuple[str, ...] = ()
    cpu_seconds: float = CPU_SECONDS
    user: str | None = None
    memory_bytes: int = MEMORY_BYTES
