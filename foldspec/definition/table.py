"""A small table, as data that the terminal and the docs each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """The first row is the header."""

    title: str
    rows: Sequence[Sequence[Any]]
