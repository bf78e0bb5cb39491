"""What a user asks of one run of `fuzz`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Settings:
    """`exercise` is a name, a file or a declaration; with None, it is any built-in one. `seconds` is how long to
    search in all, if that is longer than a default run. With a `seed`, saved failures are not retried."""

    exercise: Any = None
    seed: int | None = None
    seconds: float = 0
    exhaustive: bool = False
    waived: Collection[str] = ()
    size: str | Mapping[str, int] | None = None
    layout: Collection[str] = ()
    hints: int = 1
    memory: str | int = "2GB"
    dtypes: Any = ()
    only: Collection[str] = ()
    device: str = "cpu"
