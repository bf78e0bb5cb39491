"""What the numbers in a student's file names say: which file is later, and what it was called before."""

import re
from typing import NamedTuple

from foldspec.grading.classes.trees import File

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What a platform or a browser adds to a name that comes again, and what a student does.
_COPY = rf"[ _-]?\((?P<browser>\d{{1,9}})\)|-{_UUID}|-(?P<platform>\d\d?)"
_OWN = r"(?:^|[ _-]{1,3})(?:v|version|attempt|try|(?:re)?submission)[ _-]?(?P<own>\d{1,9})"
_COPY_NUMBER, _ANY_NUMBER = re.compile(rf"(?i)(?:{_COPY})$"), re.compile(rf"(?i)(?:{_COPY}|{_OWN})$")
# A browser may add .txt or .json, and a number then comes before that.
_ADDED = rf"(?P<copy>(?:{_COPY}){{0,4}})\.(?(notebook)(?:txt|json)|txt)"
_SUFFIX = re.compile(rf"(?i)(?P<suffix>\.py|(?P<notebook>\.ipynb)|\.zip)(?:{_ADDED})?$")
_MOST_NUMBERS, _LONGEST_NUMBER = 4, 40


class Version(NamedTuple):
    """`name` is the path without its numbers. Those are the student's `own`, and those of `copies`."""

    name: tuple[str, ...]
    suffix: str
    own: tuple[int, ...]
    upload: int
    copies: tuple[int, ...]

    def follows(self, other: "Version") -> bool:
        if (self.name, self.suffix) != (other.name, other.suffix):
            return False
        (own, others_own), (copies, others_copies) = _padded(self.own, other.own), _padded(self.copies, other.copies)
        # Numbers that differ before the last, as those of 01-31 and 02-01 do, count no copies.
        if copies[:-1] != others_copies[:-1]:
            return False
        return (own, self.upload, copies) > (others_own, other.upload, others_copies)


def suffix_of(name: str) -> str:
    """.py, .ipynb, .zip or none."""
    return _split(name)[1]


def version_of(file: File, depth: int | None = None) -> Version:
    """Of the file, or of the first `depth` parts of its path."""
    parts, name, own, copies = file.parts[:depth], list[str](), list[int](), list[int]()
    for stem, _ in map(_split, parts):
        plain, numbers = _unnumbered(stem, _ANY_NUMBER)
        name += [plain] if plain else []
        # A file without a number comes after a first version, which is its backup, and before a second.
        own += [2 * int(each["own"]) - 3 for each in numbers if each["own"]]
        copies += [int(digits) for each in numbers if (digits := each["browser"] or each["platform"])]
    return Version(tuple(name), suffix_of(parts[-1]) if parts else "", tuple(own), file.upload, tuple(copies))


def latest_first(files: list[File]) -> list[File]:
    """A rough order, so that an earlier version does not use up a limit."""
    return sorted(files, key=lambda file: ((version := version_of(file)).own, file.upload, version.copies))[::-1]


def replaced_by(files: list[File]) -> dict[File, list[File]]:
    """The earlier versions of each. A zip that came again replaces the earlier one whatever its files are called."""
    whole = {file: version_of(file) for file in files}
    depths = {file: [suffix_of(part) for part in file.parts] for file in files}
    zips = {file: version_of(file, each.index(".zip") + 1) for file, each in depths.items() if ".zip" in each}

    def follows(file: File, other: File) -> bool:
        versions = zips if file in zips and other in zips and zips[file] != zips[other] else whole
        return versions[file].follows(versions[other])

    return {file: [other for other in files if follows(file, other)] for file in files}


def original_path(file: File) -> str:
    """As it was on the student's machine, where their code imported it."""
    stems = [_unnumbered(stem, _COPY_NUMBER)[0] or stem for stem, _ in map(_split, file.parts)]
    # A zip called ...zip must not become the folder above.
    return "/".join(stem if stem.strip(".") else "_" for stem in stems) + suffix_of(file.name)


def _split(name: str) -> tuple[str, str]:
    found = _SUFFIX.search(name)
    return (name[: found.start()] + (found["copy"] or ""), found["suffix"].lower()) if found else (name, "")


def _unnumbered(stem: str, pattern: re.Pattern[str]) -> tuple[str, list[re.Match[str]]]:
    numbers: list[re.Match[str]] = []
    while len(numbers) < _MOST_NUMBERS and (number := pattern.search(stem, max(len(stem) - _LONGEST_NUMBER, 0))):
        stem, numbers = stem[: number.start()], [number, *numbers]
    return stem, numbers


def _padded(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return first + (0,) * (len(second) - len(first)), second + (0,) * (len(first) - len(second))
