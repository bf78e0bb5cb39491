"""Known mistakes, most of them a small edit of an exercise's reference solution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# Text of the reference, and what replaces it.
Edits = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Mistake:
    """`forms` are ways of making the same mistake that behave differently; the first is the typical one. Each is
    edits of the reference, or a whole source. Each of the `hints` gives away more than the one before.

    A `noisy` mistake's wrong values are rounding error, so that two programs which make it agree only in how far
    off they are. `convention` names models in which this behaviour is the intended one. One that shows only
    `past_a_size` is worth trying on large cases.
    """

    id: str
    clause: str
    hints: Sequence[str]
    forms: Sequence[Edits | str]
    convention: str | None = None
    noisy: bool = False
    past_a_size: bool = False

    def advice(self, hints: int | None = None) -> str:
        """So many of the hints, or all."""
        text = " ".join(self.hints[:hints])
        return f"{text} This is the convention of {self.convention}." if self.convention else text


def apply_edits(source: str, edits: Edits) -> str:
    """Raises LookupError unless each piece of text stands exactly once, as when two mistakes edit the same one."""
    for old, new in edits.items():
        if source.count(old) != 1:
            raise LookupError(f"{old!r} stands {source.count(old)} times in the reference, and must stand once")
        source = source.replace(old, new)
    return source


@dataclass
class Explanation:
    """What diagnosis finds."""

    mistakes: tuple[Mistake, ...] = ()
    observations: list[str] = field(default_factory=list)
