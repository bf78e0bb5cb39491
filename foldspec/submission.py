"""A candidate's source, read from a Python file or a notebook and not yet parsed."""

import json
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import Any

MAX_SOURCE_BYTES = 2**21
# A notebook's size is mostly its outputs.
MAX_NOTEBOOK_BYTES = 2**26


@dataclass(frozen=True)
class Submission:
    """`cells` are (label, source); a Python file has one. `extra` holds the other fields of a samples.jsonl line.

    `unreadable` says why there is no source. If it is also `missing`, that is the user's fault and not its author's.
    """

    name: str
    cells: tuple[tuple[str, str], ...] = ()
    path: str = "solution.py"
    folder: str | None = None
    notebook: bool = False
    unreadable: str | None = None
    missing: bool = False
    extra: dict[str, Any] = field(default_factory=dict)

    def mentions(self, word: str) -> bool:
        return any(word in source for _, source in self.cells)


def from_source(name: str, source: str) -> Submission:
    return Submission(name, (("solution.py", source),))


def read_submission(path: Path) -> Submission:
    name, notebook = str(path), path.suffix.lower() == ".ipynb"
    try:
        if not path.is_file():
            what = "is a folder; name the files in it" if path.is_dir() else "is not a regular file"
            return Submission(name, unreadable=f"{name} {what if path.exists() else 'does not exist'}.", missing=True)
        limit = MAX_NOTEBOOK_BYTES if notebook else MAX_SOURCE_BYTES
        if path.stat().st_size > limit:
            return Submission(name, unreadable=f"The file is larger than the limit of {limit >> 20} MB.")
        content, place = path.read_bytes(), path.resolve()
    except OSError as error:
        return Submission(name, unreadable=f"{name} cannot be read: {error.strerror}.", missing=True)
    try:
        cells = _code_cells(place, content) if notebook else ((str(place), decode_source(content)),)
    except (SyntaxError, UnicodeError):
        return Submission(name, unreadable="The file is not UTF-8 text. Save it as UTF-8.")
    except (ValueError, LookupError, TypeError, RecursionError):
        return Submission(name, unreadable="The file is not a Jupyter notebook of format 4, or is cut short.")
    return Submission(name, cells, str(place), str(place.parent), notebook)


def _code_cells(place: Path, content: bytes) -> tuple[tuple[str, str], ...]:
    return tuple(
        (f"{place}, cell {number}", "".join(cell["source"]).replace("\r\n", "\n"))
        for number, cell in enumerate(json.loads(content)["cells"], start=1)
        if cell["cell_type"] == "code"
    )
