"""An exercise as the engine uses it."""

from dataclasses import dataclass
from pathlib import Path

from foldspec.definition.case import Case
from foldspec.definition.generator import Generator
from foldspec.definition.oracle import Oracle
from foldspec.definition.spec import Spec
from foldspec.definition.validity import is_valid


@dataclass(frozen=True, eq=False)
class Exercise:
    """`file` declares it, unless it is built in."""

    spec: Spec
    oracle: Oracle
    generator: Generator
    file: Path | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    def admits(self, case: Case) -> bool:
        """Whether a case that the engine has edited may be put to a solution."""
        is_supported = case.dtype in self.spec.signature.float_dtypes
        return is_supported and is_valid(self.spec, case) and self.generator.admits(case)
