"""The reference with known mistakes in it, alone or in pairs, and the process that runs such solutions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from foldspec.definition.mistake import Edits, Mistake, apply_edits
from foldspec.definition.signature import CPU, Signature
from foldspec.judging.trial import Trial
from foldspec.runner.protocol import Outcome, Request
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from foldspec.support.errors import FoldspecError
from foldspec.support.parsing import parse

_BATCH = 32


class DoesNotLoad(FoldspecError):
    """As when grading, where a source cannot import its neighbours."""


@dataclass(frozen=True)
class Variant:
    """The reference solution with one form each of one or two mistakes."""

    source: str
    mistakes: tuple[Mistake, ...]
    form: Edits | str

    def __hash__(self) -> int:
        return hash(self.source)

    @property
    def is_noisy(self) -> bool:
        return all(mistake.noisy for mistake in self.mistakes)

    @property
    def is_typical(self) -> bool:
        """Whether it is the first form of a single mistake."""
        return self.form == self.mistakes[0].forms[0]

    def joined(self, other: "Variant") -> "Variant | None":
        """None where the two edit the same code, or are both noise and so cannot be told from one."""
        if self.mistakes == other.mistakes or (self.is_noisy and other.is_noisy):
            return None
        for first, second in ((self, other), (other, self)):
            if isinstance(second.form, str):
                continue
            try:
                source = apply_edits(first.source, second.form)
                parse(source)
            except (LookupError, SyntaxError):
                continue
            return Variant(source, self.mistakes + other.mistakes, {})
        return None


def variants_of(reference: str, mistakes: Mapping[str, Mistake]) -> list[Variant]:
    return [
        Variant(form if isinstance(form, str) else apply_edits(reference, form), (mistake,), form)
        for mistake in mistakes.values()
        for form in mistake.forms
    ]


class VariantRunner:
    """One process, which no candidate shares, that runs an exercise's own solutions in turn.

    They can import the neighbours of its `file`, and call what is forbidden to others. They run on the CPU.
    """

    def __init__(self, launcher: Launcher, signature: Signature, file: Path | None = None) -> None:
        self._blank = replace(from_source("", ""), folder=str(file.parent) if file else None)
        self._session = ProcessSession(launcher, self._blank, [replace(signature, forbidden=(), device=CPU)])
        self._loaded = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.restart()

    def run(self, source: str, trial: Trial) -> Outcome:
        """Consecutive runs of one source share its state."""
        self._load(source)
        return self._session.call((replace(trial, checks_kernels=True) if trial.case.precision.half else trial).request)

    def run_all(self, source: str, requests: Sequence[Request]) -> Iterator[Outcome]:
        """Small calls, up to one that ends the process."""
        self._load(source)
        for start in range(0, len(requests), _BATCH):
            yield from (outcomes := list(self._session.calls(requests[start : start + _BATCH])))
            if outcomes[-1].ended_the_process:
                return

    def _load(self, source: str) -> None:
        if source != self._loaded:
            if problem := self._session.load(replace(self._blank, content=source.encode())).problem:
                raise DoesNotLoad(f"a right solution or a known mistake does not load: {problem.message}")
            self._loaded = source

    def run_afresh(self, source: str, trials: list[Trial]) -> Iterator[Outcome]:
        self._loaded = ""
        return (self.run(source, trial) for trial in trials)
