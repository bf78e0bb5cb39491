"""A candidate's file as it was saved. Decoding and parsing it are left to its own process, under its limits."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

MAX_SOURCE_BYTES = 2**21
# A notebook's size is mostly its outputs.
MAX_NOTEBOOK_BYTES = 2**26
# Some browsers add .json to a notebook that they save.
NOTEBOOK_SUFFIXES = (".ipynb", ".ipynb.json")
CODE_SUFFIXES = (".py", *NOTEBOOK_SUFFIXES)

# A Python file may declare its encoding, and text is UTF-8 whatever it declares. A reply holds code amid other text.
Form = Literal["python", "notebook", "text", "reply"]


@dataclass(frozen=True)
class Submission:
    """`extra` holds the other fields of a sample, and `prompt` the source that its reply may continue. `modules` are
    its author's other files, by their paths beside it. `notes` say how it was chosen among the `student`'s files.
    Where that is open, `rivals` are the files that it might be.

    `unreadable` says why there is no content. If it is also `missing`, that is the user's fault and not its author's.
    """

    name: str
    content: bytes = b""
    form: Form = "text"
    path: str = "solution.py"
    folder: str | None = None
    unreadable: str | None = None
    missing: bool = False
    extra: dict[str, Any] = field(default_factory=dict)
    prompt: str = ""
    exercise: str = ""
    modules: dict[str, bytes] = field(default_factory=dict)
    student: str | None = None
    notes: tuple[str, ...] = ()
    rivals: tuple["Submission", ...] = ()

    def mentions(self, word: str) -> bool:
        return word.encode() in self.content

    def without_its_place(self) -> "Submission":
        """So that no traceback shows a student the server's folders."""
        return replace(self, path=Path(self.path).name, folder=None) if self.folder else self


def from_source(name: str, source: str) -> Submission:
    content = source.removeprefix("\ufeff").encode(errors="surrogatepass")
    if len(content) > MAX_SOURCE_BYTES:
        return Submission(name, unreadable=f"The source is larger than the limit of {MAX_SOURCE_BYTES >> 20} MB.")
    return Submission(name, content)


def is_notebook(path: Path) -> bool:
    return path.name.lower().endswith(NOTEBOOK_SUFFIXES)


def read_submission(path: Path) -> Submission:
    name, notebook = str(path), is_notebook(path)
    limit = MAX_NOTEBOOK_BYTES if notebook else MAX_SOURCE_BYTES
    try:
        if not path.is_file():
            what = "is a folder; name the files in it" if path.is_dir() else "is not a regular file"
            return Submission(name, unreadable=f"{name} {what if path.exists() else 'does not exist'}.", missing=True)
        if path.stat().st_size > limit:
            return Submission(name, unreadable=f"The file is larger than the limit of {limit >> 20} MB.")
        content, place = path.read_bytes(), path.resolve()
    except OSError as error:
        return Submission(name, unreadable=f"{name} cannot be read: {error.strerror}.", missing=True)
    return Submission(name, content, "notebook" if notebook else "python", str(place), str(place.parent))
