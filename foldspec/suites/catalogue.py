"""A folder of exercises, and the folder of their suites, each of which is named after its exercise."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foldspec import __version__
from foldspec.suites.storage import MANIFEST
from foldspec.support.errors import FoldspecError

_DECLARES = re.compile(rb"@\s*(?:\w+\.)?exercise\b")


def is_catalogue(path: Path) -> bool:
    return path.is_dir() and not (path / MANIFEST).exists() and bool(suites_in(path))


def suites_in(folder: Path) -> dict[str, Path]:
    return {each.parent.name: each.parent for each in sorted(folder.glob(f"[!.]*/{MANIFEST}"))}


def checksum_of(folder: Path) -> str:
    digests = (hashlib.sha256((each / MANIFEST).read_bytes()).digest() for each in suites_in(folder).values())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def exercise_files(folder: Path) -> list[Path]:
    """Other Python files are modules or solutions, and are not run."""
    found = [each for each in _files_in(folder) if each.suffix == ".py" and _DECLARES.search(_content(each))]
    if not found:
        raise FoldspecError(f"{folder} holds no .py file with @foldspec.exercise. See `foldspec new`.")
    return found


def fingerprint(file: Path, settings: object) -> str:
    """Of all that a suite is made from: the file, the files beside it that it names, and those that they name."""
    contents, others = {file: _content(file)}, list(_files_in(file.parent))
    pending = [file]
    while pending:
        text = contents[pending.pop()]
        named = [x for x in others if x not in contents and _is_named(x.relative_to(file.parent), text)]
        contents |= {each: _content(each) for each in named}
        pending += (each for each in named if each.suffix == ".py")
    return hashlib.sha256(repr((__version__, settings, [*contents.values()])).encode()).hexdigest()


def made_from(suite: Path) -> str:
    """The fingerprint that it holds, if it is a catalogue's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((suite / MANIFEST).read_bytes())["made_from"])
    return ""


def _is_named(path: Path, text: bytes) -> bool:
    module = re.escape(Path(path.parts[0]).stem.encode())
    is_imported = path.suffix == ".py" and re.search(rb"(?m)^\s*(?:from|import)\b.*\b%b\b" % module, text)
    return bool(is_imported) or (path.name.encode() in text and path.name != MANIFEST)


def _files_in(folder: Path) -> Iterator[Path]:
    for each in sorted(folder.iterdir()):
        if each.name.startswith((".", "__pycache__")) or (each.is_dir() and (each / "pyvenv.cfg").exists()):
            continue
        yield from [each] if each.is_file() else _files_in(each) if each.is_dir() and not each.is_symlink() else []


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise FoldspecError(f"cannot read {file}: {error.strerror}") from None
