"""What the engine needs of an exercise's right answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from foldspec.oracles.catalogue import Edits, Mistake, apply_edits, read_catalogue
from foldspec.spec.case import Arrays, Case
from foldspec.spec.table import Table


@dataclass(frozen=True)
class Oracle:
    """`exact` gives a case's outputs, and its gradients if it has cotangents. It judges every case that it `affords`,
    and the reference judges the rest. `folder` holds mistakes.toml and solutions/, whose reference.py gives the
    tolerances, and is what the mistakes are edits of. `detours` are edits of it that change no value, but add a
    rounding that a right solution may have."""

    function: str
    exact: Callable[[Case], Arrays]
    affords: Callable[[Case], bool]
    trace: Callable[[Case], list[Table]]
    folder: Path
    detours: Edits = field(default_factory=dict)

    @cached_property
    def solutions(self) -> dict[str, str]:
        files = sorted((self.folder / "solutions").glob("[!_]*.py"))
        return {path.stem: path.read_text(encoding="utf-8") for path in files}

    @property
    def reference(self) -> str:
        return self.solutions["reference"]

    @cached_property
    def reference_with_detours(self) -> str:
        return apply_edits(self.reference, self.detours)

    @cached_property
    def mistakes(self) -> dict[str, Mistake]:
        return read_catalogue(self.folder / "mistakes.toml")
