"""Numbers, tables and other people's text, as plain lines."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_LONGEST_ARRAY = 48
_WIDTH = 118


def printable(text: str) -> str:
    """One line in which nothing can move the cursor, recolour the terminal or break XML."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def value_text(value: Any, digits: int = 6) -> str:
    if isinstance(value, np.ndarray) and value.size > _LONGEST_ARRAY:
        if value.dtype == bool and value.any() and not value.all():
            return f"shape {list(value.shape)}, {value.sum():,} of {value.size:,} True"
        lowest, highest = value_text(value.min()), value_text(value.max())
        return f"shape {list(value.shape)}, {f'all {lowest}' if lowest == highest else f'from {lowest} to {highest}'}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{', '.join(value_text(item, digits) for item in value)}]"
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else str(value)


def digits_to_tell_apart(first: Any, second: Any) -> int:
    enough = (digits for digits in range(4, 16) if value_text(first, digits) != value_text(second, digits))
    return next(enough, 15) + 2


def aligned(rows: Sequence[Sequence[Any]], indent: str = "") -> list[str]:
    """Rows may differ in length; a row's last cell widens no column."""
    texts = [[value_text(cell) for cell in row] for row in rows]
    columns = range(max(map(len, texts), default=0))
    widths = [max((len(row[column]) for row in texts if column < len(row) - 1), default=0) for column in columns]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in texts]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def wrapped(label: str, text: str) -> list[str]:
    indent = " " * len(label)
    return textwrap.wrap(text, _WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False)


def sentences(texts: Iterable[str]) -> str:
    return " ".join(text if text.endswith((".", "?", "!")) else f"{text}." for text in texts)
