"""Known mistakes, each a small edit of an exercise's reference solution."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# Text of the reference, and what replaces it.
Edits = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Mistake:
    """`forms` are ways of making the same mistake that behave differently; the first is the typical one.

    A `noisy` mistake's wrong values are rounding error, so that two programs which make it agree only in how far
    off they are. `convention` names models in which this behaviour is the intended one. One that shows only
    `past_a_size` is worth trying on large cases.
    """

    id: str
    clause: str
    hint: str
    forms: list[Edits]
    convention: str | None = None
    noisy: bool = False
    past_a_size: bool = False

    @property
    def advice(self) -> str:
        return f"{self.hint} This is the convention of {self.convention}." if self.convention else self.hint


def read_catalogue(path: Path) -> dict[str, Mistake]:
    entries = tomllib.loads(path.read_text(encoding="utf-8"))
    return {name: Mistake(name, **entry) for name, entry in entries.items()}


def apply_edits(source: str, edits: Edits) -> str:
    """Raises LookupError unless each piece of text stands exactly once, as when two mistakes edit the same one."""
    for old, new in edits.items():
        if source.count(old) != 1:
            raise LookupError(f"{old!r} stands {source.count(old)} times in the solution")
        source = source.replace(old, new)
    return source
