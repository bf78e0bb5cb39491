"""Of the files that a student handed in several times, the latest, under the names that their code imports."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from foldspec.grading.classes.trees import File, with_zips_opened

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What a platform or a browser adds to a name that comes again, and what a student does.
_COPY = rf"[ _-]*\((?P<browser>\d+)\)|-{_UUID}|-(?P<platform>\d\d?)"
_OWN = r"(?:^|[ _-]+)(?:v|version|attempt|try|(?:re)?submission)[ _-]?(?P<own>\d+)"
_NUMBER = re.compile(rf"(?i)(?:{_COPY}|{_OWN})$")
_NAME = re.compile(rf"(?is)(?P<stem>.*)(?P<suffix>\.py|\.ipynb|\.zip)(?:(?P<copy>(?:{_COPY})*)\.txt)?")

# The shown names of what each kept file has replaced.
Replaced = defaultdict[str, list[str]]


class _Version(NamedTuple):
    """`file` has its plain name. The latest has the highest `rank`."""

    identity: tuple[str, ...]
    rank: tuple[int, ...]
    file: File


def latest_versions(files: list[File]) -> tuple[list[File], Replaced]:
    """With zips opened. A zip that came again replaces the earlier one whole, even if it cannot be read."""
    outer, zips = _latest(files)
    inner, replaced = _latest(with_zips_opened(outer))
    for file in inner:
        around = (each for shown, each in zips.items() if f"{file.shown}/".startswith(f"{shown}/"))
        replaced[file.shown] += [name for each in around for name in each]
    return inner, replaced


def _latest(files: list[File]) -> tuple[list[File], Replaced]:
    groups = defaultdict[tuple[str, ...], list[_Version]](list)
    for version in map(_version, files):
        groups[version.identity].append(version)
    kept, replaced = list[File](), Replaced(list)
    for same in groups.values():
        last = max(each.rank for each in same)
        for file in (each.file for each in same if each.rank == last):
            kept.append(file)
            replaced[file.shown] = [each.file.shown for each in same if each.rank < last]
    return kept, replaced


def _version(file: File) -> _Version:
    name = _NAME.fullmatch(file.parts[-1]) if file.parts else None
    if not name:
        return _Version(("", file.shown), (), file)
    stems, suffix = [*file.parts[:-1], name["stem"] + (name["copy"] or "")], name["suffix"].lower()
    plain, own, copies = [], [0], [0]
    for stem in stems:
        while number := _NUMBER.search(stem):
            stem = stem[: number.start()]
            # A file without a number comes after a first version, which is its backup, and before a second.
            own.append(2 * int(number["own"]) - 3 if number["own"] else 0)
            copies.append(int(number["browser"] or number["platform"] or 0))
        plain += [stem] if stem else []
    *folders, stem = plain or stems
    rank = sum(own), file.upload, sum(copies)
    return _Version((*plain, suffix), rank, replace(file, parts=(*folders, stem + suffix)))
