"""Whose files are whose, by the names that Moodle, Canvas, Gradescope and nbgrader give them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from foldspec.grading.classes.trees import MAX_ZIP_BYTES, File, Unreadable, in_folder, in_zip
from foldspec.support.errors import FoldspecError

_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)", re.DOTALL)
_CANVAS = re.compile(
    r"(?P<name>[^\d].*?)_(?:(?P<late>LATE|late)_)?(?P<id>\d+)_(?:(?P<upload>\d+)_(?P<file>.+)|(?P<text>(?:text|link)\.html))",
    re.DOTALL,
)
_GRADESCOPE, _METADATA = re.compile(r"submission_(\d+)"), "submission_metadata.yml"
# nbgrader's exchange: student+assignment+time, and perhaps a random text.
_EXCHANGE = re.compile(r"(?P<name>.+)\+(?P<assignment>[^+]+)\+(?P<time>\d{4}-\d\d-\d\d[^+]*)(?:\+.*)?")
_HANDED_IN = (".py", ".ipynb", ".zip", ".pdf", ".py.txt", ".ipynb.txt")

# The files below each name at the top, without that name. A file at the top has no parts left.
Top = dict[str, list[File]]


@dataclass
class Student:
    name: str
    id: str = ""
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Download:
    """`strays` are the names at its top that belong to no student."""

    platform: str
    students: list[Student]
    strays: list[str]


def read_download(path: Path) -> Download:
    try:
        if not path.exists():
            raise Unreadable("does not exist")
        found = list(in_folder(path)) if path.is_dir() else in_zip(path)
        if found and not found[0].parts:
            raise Unreadable(found[0].obstacle or "is empty")
        top = _unwrapped(_by_top(found), is_zip=not path.is_dir())
        is_a_course = "submitted" in top
        top = _by_top(top["submitted"]) if is_a_course else top
    except Unreadable as error:
        raise FoldspecError(f"{path} {error}. With --students, give the folder or zip of a whole class.") from None
    for platform, pattern, read in _PLATFORMS:
        own = {name: files for name, files in top.items() if pattern.fullmatch(name)}
        # One name among many may fit by chance.
        if 2 * len(own) >= sum(_is_handed_in(*each) for each in top.items()) and own:
            students = list(read(own, top))
            strays = [name for name in top if name not in own and name != _METADATA]
            return Download(platform, _told_apart(students), strays)
    return Download(
        "nbgrader" if is_a_course else "one folder or file for each student",
        _told_apart(_plain(top)),
        [x for x in top if not _is_handed_in(x, top[x])],
    )


def _by_top(files: list[File]) -> Top:
    top: Top = defaultdict(list)
    for file in (file for file in files if file.parts):
        top[file.parts[0]].append(replace(file, parts=file.parts[1:]))
    return dict(top)


def _unwrapped(top: Top, *, is_zip: bool) -> Top:
    """Without the folders around the class. nbgrader keeps it in submitted/, beside the course's other folders."""
    while "submitted" not in top:
        names = [name for name, files in top.items() if _is_handed_in(name, files)]
        if len(names) != 1 or any(pattern.fullmatch(names[0]) for _, pattern, _ in _PLATFORMS):
            return top
        inner = _by_top(top[names[0]])
        holds_students = any(
            _is_folder(files) or any(x.fullmatch(name) for _, x, _ in _PLATFORMS) for name, files in inner.items()
        )
        if not holds_students and not (is_zip and len(inner) > 1):
            return top
        top, is_zip = inner, False
    return top


def _is_folder(files: list[File]) -> bool:
    return any(file.parts or not file.content for file in files)


def _is_handed_in(name: str, files: list[File]) -> bool:
    return _is_folder(files) or name.lower().endswith(_HANDED_IN)


def _below(name: str, files: list[File], original: str = "") -> list[File]:
    """A folder's files as its student knows them, or a lone file under its `original` name."""
    if _is_folder(files):
        return [replace(file, shown="/".join(file.parts) or name) for file in files if file.parts or file.obstacle]
    return [replace(file, parts=(original or name,), shown=original or name) for file in files]


def _moodle(own: Top, top: Top) -> Iterator[Student]:
    students: dict[tuple[str, str], Student] = {}
    for name, files in own.items():
        match = _MOODLE.fullmatch(name)
        assert match
        student = students.setdefault((match["name"], match["id"]), Student(match["name"], match["id"]))
        student.files += _below(name, files, match["file"])
    return iter(students.values())


def _canvas(own: Top, top: Top) -> Iterator[Student]:
    """Of two uploads of one name, the later has the higher number."""
    students: dict[str, Student] = {}
    matches = [match for name in own if (match := _CANVAS.fullmatch(name))]
    for match in sorted(matches, key=lambda match: int(match["upload"] or 0)):
        student, name = (
            students.setdefault(match["id"], Student(match["name"], match["id"])),
            match["file"] or match["text"],
        )
        files = [replace(each, upload=int(match["upload"] or 0)) for each in _below(match[0], own[match[0]], name)]
        if earlier := [each for each in student.files if any(each.parts == file.parts for file in files)]:
            student.notes.append(f"{name} was uploaded again; the later upload, number {match['upload']}, was used.")
        student.files = [each for each in student.files if each not in earlier] + files
        if match["late"] and "It was handed in late." not in student.notes:
            student.notes.append("It was handed in late.")
    return iter(students.values())


def _gradescope(own: Top, top: Top) -> Iterator[Student]:
    """Each member of a group gets the group's files."""
    metadata, attempts = _metadata(top), defaultdict[tuple[str, str], list[tuple[datetime, int, str]]](list)
    for name in dict.fromkeys([*own, *(name for name in metadata if _GRADESCOPE.fullmatch(name))]):
        entry = metadata.get(name, {})
        for member in entry.get(":submitters") or [{}]:
            who = member.get(":name") or member.get(":email") or name, member.get(":sid") or member.get(":email") or ""
            attempts[who].append((_time(entry.get(":created_at", "")), int(name.partition("_")[2]), name))
    for who, made in attempts.items():
        latest = max(made)[2]
        notes = [f"The latest of {len(made)} submissions was used: {latest}."] if len(made) > 1 else []
        yield Student(*who, _below(latest, own.get(latest, [])), notes)


def _metadata(top: Top) -> dict[str, Any]:
    import yaml

    try:
        # This loader reads every value as text, and builds none of the Ruby objects that the file may name.
        found = (
            yaml.load(top[_METADATA][0].read(MAX_ZIP_BYTES), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            if _METADATA in top
            else {}
        )
        if not all(isinstance(member, dict) for entry in found.values() for member in entry.get(":submitters") or ()):
            raise TypeError
    except (Unreadable, yaml.YAMLError, AttributeError, TypeError, RecursionError):
        raise FoldspecError(
            f"{_METADATA} cannot be read, so the students have no names; export the class again"
        ) from None
    return dict(found)


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(re.sub(r" (?=Z|[+-]\d)", "", text.replace("UTC", "Z")))
    except ValueError:
        time = datetime.min
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _exchange(own: Top, top: Top) -> Iterator[Student]:
    attempts = defaultdict[str, dict[str, list[re.Match[str]]]](lambda: defaultdict(list))
    for match in filter(None, map(_EXCHANGE.fullmatch, own)):
        attempts[match["name"]][match["assignment"]].append(match)
    for name, assignments in attempts.items():
        student = Student(name)
        for assignment, made in assignments.items():
            latest = max(made, key=lambda match: (_time(match["time"]), match["time"]))
            student.files += [replace(x, parts=(assignment, *x.parts)) for x in _below(latest[0], own[latest[0]])]
            student.notes += (
                [f"The latest of {len(made)} submissions was used: {latest['time']}."] if len(made) > 1 else []
            )
        yield student


def _plain(top: Top) -> list[Student]:
    students: dict[str, Student] = {}
    for name, files in top.items():
        if _is_handed_in(name, files):
            who = name if _is_folder(files) else re.sub(r"(?i)(\.(py|ipynb|zip|pdf|txt))+$", "", name)
            students.setdefault(who, Student(who)).files += _below(name, files)
    return list(students.values())


def _told_apart(students: list[Student]) -> list[Student]:
    names = [student.name for student in students]
    apart = (replace(x, name=f"{x.name} ({x.id})") if x.id and names.count(x.name) > 1 else x for x in students)
    return sorted(apart, key=lambda student: student.name.casefold())


_PLATFORMS = (
    ("Moodle", _MOODLE, _moodle),
    ("Gradescope", _GRADESCOPE, _gradescope),
    ("nbgrader's exchange", _EXCHANGE, _exchange),
    ("Canvas", _CANVAS, _canvas),
)
