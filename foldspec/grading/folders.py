"""The submissions in a folder. Whatever may be someone's work gets an entry, with the cause if it cannot be graded."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from foldspec.runner.submission import CODE_SUFFIXES, Submission, read_submission

# Handed in instead of code. Directly in the folder, each of these is someone's.
_NOT_CODE = (".zip", ".pdf", ".py.txt", ".ipynb.txt")
_CLUTTER = (".", "__pycache__", "__MACOSX")
_DEEPEST = 32
_ADVICE = "Submit a .py or .ipynb file."


class Found(NamedTuple):
    path: Path
    obstacle: str | None = None


def found_in(folder: Path) -> list[Found]:
    """Never empty. Each folder directly inside has an entry of its own or one below it."""
    found: list[Found] = []
    try:
        entries = _entries(folder)
    except OSError as error:
        return [_unreadable(folder, error)]
    for entry in entries:
        if entry.name.lower().endswith(_NOT_CODE) and entry.is_file(follow_symlinks=False):
            found.append(Found(Path(entry), f"The file is not Python code, or not named so. {_ADVICE}"))
        else:
            others: list[str] = []
            below = _below(entry, others, 1)
            is_empty_handed = not below and entry.is_dir(follow_symlinks=False)
            found += [_without_code(Path(entry), others)] if is_empty_handed else below
    return found or [_without_code(folder, [entry.name for entry in entries])]


def read_found(found: Found) -> Submission:
    """What a folder turned out to hold is its author's doing, whatever it is."""
    if found.obstacle:
        return Submission(str(found.path), unreadable=found.obstacle)
    return replace(read_submission(found.path), missing=False)


def _below(entry: os.DirEntry[str], others: list[str], depth: int) -> list[Found]:
    """The names of files that are no code are added to `others`."""
    path, is_code = Path(entry), entry.name.lower().endswith(CODE_SUFFIXES)
    try:
        # A link could point at the suite or at someone else's solution, and we would read it with our own rights.
        if entry.is_symlink() and (is_code or depth == 1 or entry.is_dir()):
            return [Found(path, "It is a symbolic link. Submit the file itself.")]
        if not entry.is_dir(follow_symlinks=False):
            others.append(entry.name)
            return [Found(path)] if is_code else []
        if depth > _DEEPEST:
            return [Found(path, f"Its folders are nested more than {_DEEPEST} deep.")]
        return [found for each in _entries(path) for found in _below(each, others, depth + 1)]
    except OSError as error:
        return [_unreadable(path, error)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((each for each in entries if not each.name.startswith(_CLUTTER)), key=lambda each: each.name)


def _unreadable(path: Path, error: OSError) -> Found:
    return Found(path, f"It cannot be read: {error.strerror}.")


def _without_code(folder: Path, names: list[str]) -> Found:
    held = f"holds only {', '.join(names[:5])}{' and more' if len(names) > 5 else ''}" if names else "is empty"
    return Found(folder, f"The folder {held}. {_ADVICE}")
