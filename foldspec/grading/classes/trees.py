"""A folder or a zip as a list of files. Nothing is unpacked to disk, and no link is followed."""

import io
import os
import shutil
import stat
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

MOST_NESTED_ZIPS, MAX_ZIP_BYTES, MOST_FILES = 3, 2**28, 20_000
# Of a zip's list of its files, which takes about ten times as much memory.
_MAX_LIST_BYTES = 2**23
_DEEPEST, _LONGEST_PATH, _SHOWN_OF_A_LONG_PATH = 32, 1000, 300
_CLUTTER = {"__pycache__", "__MACOSX", "site-packages", "node_modules", "venv", "Thumbs.db", "desktop.ini"}
_CLUTTER |= {".DS_Store", ".git", ".venv", ".ipynb_checkpoints", ".foldspec"}


class Unreadable(Exception):
    """The message says why, to follow a file's name."""


@dataclass(frozen=True)
class File:
    """`parts` is its path, and `shown` the path that its author would know. `content` opens its `size` bytes.

    One without `content` is an empty folder or, with an `obstacle`, something that cannot be read.
    A later `upload` has a higher number, where the platform tells.
    """

    parts: tuple[str, ...]
    shown: str
    content: Callable[[], IO[bytes]] | None = None
    size: int = 0
    obstacle: str = ""
    upload: int = 0

    @property
    def name(self) -> str:
        return self.parts[-1].lower() if self.parts else ""

    def read(self, limit: int) -> bytes:
        if not self.content:
            raise Unreadable(self.obstacle or "is a folder")
        if self.size > limit:
            raise Unreadable(f"is larger than the limit of {limit >> 20} MB")
        buffer = io.BytesIO()
        try:
            with self.content() as file:
                # In pieces, since unpacking it at once takes twice the memory.
                shutil.copyfileobj(file, buffer)
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror or 'it is damaged'}") from None
        except Exception:  # zipfile has no one error for a damaged file.
            raise Unreadable("cannot be read: it is damaged") from None
        return buffer.getvalue()


class _StudentsZip(io.BytesIO):
    """zipfile reads a zip's whole list of files on opening it, so that is where its length is limited."""

    def __init__(self, content: bytes, room: int) -> None:
        super().__init__(content)
        self.room, self.is_listed = room, False

    def read(self, size: int | None = -1) -> bytes:
        if not self.is_listed and size and size > 0:
            if size > self.room:
                raise Unreadable("lists too many files")
            self.room -= size
        return super().read(size)


def shared_parts(paths: Iterable[Sequence[str]]) -> list[str]:
    """Those with which all begin."""
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))]


def in_folder(folder: Path, parts: tuple[str, ...] = ()) -> Iterator[File]:
    here = File(parts, "/".join(parts))
    try:
        with os.scandir(folder) as entries:
            kept = sorted((x.name, x.stat(follow_symlinks=False)) for x in entries if not _is_clutter(x.name))
    except OSError as error:
        yield replace(here, obstacle=f"cannot be read: {error.strerror}")
        return
    if len(parts) > _DEEPEST or not kept:
        yield replace(here, obstacle=f"is nested more than {_DEEPEST} deep" if kept else "")
        return
    for name, status in kept:
        own = (*parts, unicodedata.normalize("NFC", name))
        if stat.S_ISDIR(status.st_mode):
            yield from in_folder(folder / name, own)
        elif stat.S_ISREG(status.st_mode):
            yield File(own, "/".join(own), partial(_opened, folder / name), status.st_size)
        else:
            # A link could point at the suite or at someone else's solution, and we would read it with our own rights.
            is_link = stat.S_ISLNK(status.st_mode)
            yield File(own, "/".join(own), obstacle="is a symbolic link" if is_link else "is no regular file")


def in_zip(archive: Path | io.BytesIO) -> list[File]:
    try:
        opened = zipfile.ZipFile(archive)
    except Unreadable:
        raise
    except Exception:
        raise Unreadable("is not a zip, or is damaged") from None
    found = dict.fromkeys(_file_of(entry, opened) for entry in opened.infolist())
    return sorted((file for file in found if file.parts), key=lambda file: file.parts)


def with_zips_opened(given: list[File]) -> list[File]:
    """Each zip stands as a folder. They share the limits, of which those that come first are served first."""
    pending, found = [(file, 0) for file in reversed(_without_hidden(given))], list[File]()
    room, list_room = MAX_ZIP_BYTES, _MAX_LIST_BYTES
    too_much = f"is past the limit of {MAX_ZIP_BYTES >> 20} MB and {MOST_FILES:,} files for one student"
    while pending:
        file, depth = pending.pop()
        if not file.name.endswith(".zip") or not file.content:
            found.append(file)
            continue
        try:
            if depth >= MOST_NESTED_ZIPS:
                raise Unreadable(f"is a zip inside {MOST_NESTED_ZIPS} others, which is past the limit")
            if file.size > room:
                raise Unreadable(too_much)
            room -= file.size
            archive = _StudentsZip(file.read(MAX_ZIP_BYTES), list_room)
            try:
                inner = _without_hidden(in_zip(archive))
            finally:
                list_room, archive.is_listed = archive.room, True
            if len(found) + len(pending) + len(inner) > MOST_FILES:
                raise Unreadable(too_much)
        except Unreadable as error:
            found.append(replace(file, content=None, obstacle=str(error)))
        else:
            pending += (
                (replace(x, parts=file.parts + x.parts, shown=f"{file.shown}/{x.shown}", upload=file.upload), depth + 1)
                for x in reversed(inner)
            )
    return found


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def _file_of(entry: zipfile.ZipInfo, archive: zipfile.ZipFile) -> File:
    """Clutter stands as the folder that holds it, which may be all that there is of a student."""
    name = _name_of(entry).replace("\\", "/")
    is_too_long = len(name) > _LONGEST_PATH
    name = f"{name[:_SHOWN_OF_A_LONG_PATH]}..." if is_too_long else name
    parts = tuple(each for each in name.split("/") if each not in ("", ".", ".."))
    kept = next((place for place, part in enumerate(parts) if _is_clutter(part)), len(parts))
    file = File(parts[:kept], "/".join(parts[:kept]))
    if kept < len(parts) or name.endswith("/"):
        return file
    obstacles = {
        f"has a path of more than {_LONGEST_PATH:,} characters": is_too_long,
        f"is nested more than {_DEEPEST} deep": len(parts) > _DEEPEST + 1,
        "is a symbolic link": stat.S_ISLNK(entry.external_attr >> 16),
        "needs a password": entry.flag_bits & 1,
        # The other methods unpack a block whole, whatever size it grows to.
        "is packed by an unusual method": entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
    }
    if obstacle := next((text for text, applies in obstacles.items() if applies), ""):
        return replace(file, obstacle=obstacle)
    return replace(file, content=partial(archive.open, entry), size=max(entry.file_size, entry.compress_size))


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS and many servers write UTF-8 without saying so."""
    name = entry.filename
    with suppress(UnicodeError):
        name = name if entry.flag_bits & 0x800 else name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name)


def _is_clutter(name: str) -> bool:
    return name.startswith("._") or name in _CLUTTER


def _without_hidden(files: list[File]) -> list[File]:
    return [file for file in files if not any(part.startswith(".") for part in file.parts)] or files
