"""A folder or a zip as a list of files. Nothing is unpacked to disk, and no link is followed."""

import io
import os
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from foldspec.support import files

MOST_NESTED_ZIPS, MAX_ZIP_BYTES, MOST_FILES = 3, 2**28, 20_000
_DEEPEST = 32
_CLUTTER = ("__pycache__", "__MACOSX", "site-packages", "node_modules", "venv", "Thumbs.db", "desktop.ini")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError, OSError)


class Unreadable(Exception):
    """The message says why, to follow a file's name."""


@dataclass(frozen=True)
class File:
    """`parts` is its path, and `shown` the path that its author would know. `content` gives at most so many bytes.

    One without `content` is an empty folder or, with an `obstacle`, something that cannot be read.
    A later `upload` has a higher number, where the platform tells.
    """

    parts: tuple[str, ...]
    shown: str
    content: Callable[[int], bytes] | None = None
    obstacle: str = ""
    upload: int = 0

    @property
    def name(self) -> str:
        return self.parts[-1].lower() if self.parts else ""

    def read(self, limit: int) -> bytes:
        try:
            if not self.content:
                raise Unreadable(self.obstacle or "is a folder")
            content = self.content(limit + 1)
        except _ZIP_FAULTS as error:
            is_locked = "password" in str(error)
            raise Unreadable(
                "needs a password"
                if is_locked
                else f"cannot be read: {getattr(error, 'strerror', '') or 'it is damaged'}"
            ) from None
        if len(content) > limit:
            raise Unreadable(f"is larger than the limit of {limit >> 20} MB")
        return content


def in_folder(folder: Path, parts: tuple[str, ...] = ()) -> Iterator[File]:
    here = File(parts, "/".join(parts))
    try:
        with os.scandir(folder) as entries:
            kept = sorted((each for each in entries if not _is_clutter(each.name)), key=lambda each: each.name)
    except OSError as error:
        yield replace(here, obstacle=f"cannot be read: {error.strerror}")
        return
    if len(parts) > _DEEPEST or not kept:
        yield replace(here, obstacle=f"is nested more than {_DEEPEST} deep" if kept else "")
        return
    for entry in kept:
        own = (*parts, unicodedata.normalize("NFC", entry.name))
        if entry.is_dir(follow_symlinks=False):
            yield from in_folder(Path(entry), own)
        elif entry.is_file(follow_symlinks=False):
            yield File(own, "/".join(own), partial(files.read_at_most, Path(entry)))
        else:
            # A link could point at the suite or at someone else's solution, and we would read it with our own rights.
            yield File(
                own, "/".join(own), obstacle="is a symbolic link" if entry.is_symlink() else "is no regular file"
            )


def in_zip(archive: Path | io.BytesIO) -> list[File]:
    try:
        opened = zipfile.ZipFile(archive)
    except _ZIP_FAULTS:
        raise Unreadable("is not a zip, or is damaged") from None

    def read(entry: zipfile.ZipInfo, size: int) -> bytes:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # The other methods unpack a block whole, whatever size it grows to.
            raise Unreadable("is packed by an unusual method")
        with opened.open(entry) as file:
            return file.read(size)

    found = []
    for entry in opened.infolist():
        parts = tuple(each for each in _name_of(entry).replace("\\", "/").split("/") if each not in ("", ".", ".."))
        kept = next((place for place, part in enumerate(parts) if _is_clutter(part)), len(parts))
        if kept < len(parts) or entry.is_dir():
            found += [File(parts[:kept], "/".join(parts[:kept]))] if kept else []
        elif stat.S_ISLNK(entry.external_attr >> 16):
            found.append(File(parts, "/".join(parts), obstacle="is a symbolic link"))
        elif parts:
            found.append(File(parts, "/".join(parts), partial(read, entry)))
    return sorted(found, key=lambda file: file.parts)


def with_zips_opened(given: list[File]) -> list[File]:
    """Each zip stands as a folder of its name. All of them together may hold MAX_ZIP_BYTES and MOST_FILES."""
    pending, found, room = [(file, 0) for file in reversed(given)], list[File](), MAX_ZIP_BYTES
    while pending:
        file, depth = pending.pop()
        if not file.name.endswith(".zip") or not file.content:
            found.append(file)
            continue
        try:
            if depth >= MOST_NESTED_ZIPS:
                raise Unreadable(f"is a zip inside {MOST_NESTED_ZIPS} others, which is past the limit")
            content = file.read(MAX_ZIP_BYTES) if room > 0 else b""
            room -= len(content)
            inner = in_zip(io.BytesIO(content)) if room > 0 else []
            if room <= 0 or len(found) + len(pending) + len(inner) > MOST_FILES:
                raise Unreadable(
                    f"is past the limit of {MAX_ZIP_BYTES >> 20} MB and {MOST_FILES:,} files for one student"
                )
        except Unreadable as error:
            found.append(replace(file, content=None, obstacle=str(error)))
        else:
            folder = (*file.parts[:-1], file.parts[-1][: -len(".zip")])
            pending += (
                (replace(x, parts=(*folder, *x.parts), shown=f"{file.shown}/{x.shown}"), depth + 1) for x in inner[::-1]
            )
    return found


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS and many servers write UTF-8 without saying so."""
    name = entry.filename
    with suppress(UnicodeError):
        name = name if entry.flag_bits & 0x800 else name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER
