"""Running the known mistakes, alone or in pairs."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

from foldspec import registry
from foldspec.errors import FoldspecError
from foldspec.judging.trial import Trial
from foldspec.oracles.catalogue import Edits, Mistake, apply_edits
from foldspec.runner.launcher import Launcher
from foldspec.runner.protocol import Outcome
from foldspec.runner.session import ProcessSession
from foldspec.submission import from_source


@dataclass(frozen=True)
class Suspect:
    """The reference solution with one form each of one or two mistakes."""

    source: str
    mistakes: tuple[Mistake, ...]
    edits: Edits

    def __hash__(self) -> int:
        return hash(self.source)

    @property
    def is_noisy(self) -> bool:
        return all(mistake.noisy for mistake in self.mistakes)

    @property
    def is_typical(self) -> bool:
        """Whether it is the first form of a single mistake."""
        return self.edits == self.mistakes[0].forms[0]

    def joined(self, other: "Suspect") -> "Suspect | None":
        """None where the two edit the same code, or are both noise and so cannot be told from one."""
        if self.mistakes == other.mistakes or (self.is_noisy and other.is_noisy):
            return None
        for first, second in ((self, other), (other, self)):
            try:
                source = apply_edits(first.source, second.edits)
                ast.parse(source)
            except (LookupError, SyntaxError):
                continue
            return Suspect(source, self.mistakes + other.mistakes, {})
        return None


@cache
def suspects(exercise: str) -> list[Suspect]:
    oracle = registry.oracle(exercise)
    return [
        Suspect(apply_edits(oracle.reference, edits), (mistake,), edits)
        for mistake in oracle.mistakes.values()
        for edits in mistake.forms
    ]


class Laboratory:
    """One process, which no candidate shares, that runs solutions of our own in turn."""

    def __init__(self, launcher: Launcher, exercise: str) -> None:
        self._session = ProcessSession(launcher, from_source("", ""), [registry.spec(exercise).signature])
        self._loaded = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.restart()

    def run(self, source: str, trial: Trial) -> Outcome:
        """Consecutive runs of one source share its state."""
        if source != self._loaded:
            if problem := self._session.load(from_source("", source)).problem:
                raise FoldspecError(f"a solution of foldspec's own does not load: {problem.message}")
            self._loaded = source
        return self._session.call(trial.request)

    def run_afresh(self, source: str, trials: list[Trial]) -> Iterator[Outcome]:
        self._loaded = ""
        return (self.run(source, trial) for trial in trials)
