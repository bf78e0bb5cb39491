"""What the engine needs of an exercise's right answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from foldspec.oracles.catalogue import Mistake, read_catalogue
from foldspec.spec.case import Arrays, Case, Expected
from foldspec.spec.table import Table


@dataclass(frozen=True)
class Oracle:
    """`exact` gives a case's outputs, and its gradients if it has cotangents. `expect` adds the tolerances, and
    gives None for a case too ill-conditioned to say anything in its dtype. `folder` holds mistakes.toml and
    solutions/, whose reference.py the mistakes are edits of."""

    exact: Callable[[Case], Arrays]
    expect: Callable[[Case], Expected | None]
    trace: Callable[[Case], list[Table]]
    folder: Path

    @cached_property
    def solutions(self) -> dict[str, str]:
        files = sorted((self.folder / "solutions").glob("[!_]*.py"))
        return {path.stem: path.read_text(encoding="utf-8") for path in files}

    @property
    def reference(self) -> str:
        return self.solutions["reference"]

    @cached_property
    def mistakes(self) -> dict[str, Mistake]:
        return read_catalogue(self.folder / "mistakes.toml")
