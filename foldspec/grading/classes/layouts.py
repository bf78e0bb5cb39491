"""Whose files are whose, by the names that Moodle, Gradescope, nbgrader and Blackboard give them, or that none does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from foldspec.grading.classes.students import Student, Top, below, is_folder, latest_note
from foldspec.grading.classes.trees import MAX_ZIP_BYTES, File, Unreadable, shared_parts
from foldspec.support.errors import FoldspecError

# Those who are in no group share a folder without an id.
MOODLE = re.compile(r"(?s)(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)")
GRADESCOPE, METADATA = re.compile(r"submission_(\d{1,20})"), "submission_metadata.yml"
# nbgrader's exchange: student+assignment+time, and perhaps a random text.
EXCHANGE = re.compile(r"(?P<name>.+)\+(?P<assignment>[^+]+)\+(?P<time>\d{4}-\d\d-\d\d[^+]*)(?:\+.*)?")
# The assignment's title and the user name, either of which may hold underscores. The .txt is a receipt.
BLACKBOARD = re.compile(r"(?s)(?P<who>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)")
_RECEIPT, _MAX_RECEIPT_BYTES = re.compile(r"[^:\n]{1,20}: (?P<name>.{1,200}) \((?P<user>\S{1,100})\)"), 2**20
_NO_ID = re.compile(r"(?i)\W*|n/?a")


def moodle(own: Top, top: Top) -> list[Student]:
    students: dict[tuple[str, str], Student] = {}
    for match in filter(None, map(MOODLE.fullmatch, own)):
        who = match["name"], match["id"] or ""
        students.setdefault(who, Student(*who)).files += below(match[0], own[match[0]], match["file"])
    return list(students.values())


def gradescope(own: Top, top: Top) -> Iterator[Student]:
    """Each member of a group gets the group's files. A name alone does not show two submitters to be one person."""
    metadata = _metadata(top)
    attempts = defaultdict[object, list[tuple[datetime, int, str, Student]]](list)
    for folder in dict.fromkeys([*own, *filter(GRADESCOPE.fullmatch, metadata)]):
        entry = metadata.get(folder, {})
        time, number = _time(str(entry.get(":created_at", ""))), int(folder.partition("_")[2])
        for place, member in enumerate(entry.get(":submitters") or [{}]):
            name, sid, email = (str(member.get(key, "")) for key in (":name", ":sid", ":email"))
            logins = tuple(each for each in (sid, email) if not _NO_ID.fullmatch(each))
            student = Student(name or email or folder, logins[0] if logins else "", logins=logins)
            who = email if email in logins else (name, sid) if logins else (folder, place)
            attempts[who].append((time, number, folder, student))
    for made in attempts.values():
        _, _, folder, student = max(made, key=lambda attempt: attempt[:2])
        notes = latest_note(len(made), folder) if student.logins or not metadata else [f"It is in {folder}."]
        yield replace(student, files=below(folder, own.get(folder, [])), notes=notes)


def exchange(own: Top, top: Top) -> Iterator[Student]:
    attempts = defaultdict[str, dict[str, list[re.Match[str]]]](lambda: defaultdict(list))
    for match in filter(None, map(EXCHANGE.fullmatch, own)):
        attempts[match["name"]][match["assignment"]].append(match)
    for name, assignments in attempts.items():
        student = Student(name, logins=(name,))
        for assignment, made in assignments.items():
            latest = max(made, key=lambda match: (_time(match["time"]), match["time"]))
            student.files += [replace(x, parts=(assignment, *x.parts)) for x in below(latest[0], own[latest[0]])]
            student.notes += latest_note(len(made), latest["time"])
        yield student


def blackboard(own: Top, top: Top) -> Iterator[Student]:
    attempts = defaultdict[str, dict[str, list[re.Match[str]]]](lambda: defaultdict(list))
    for match in filter(None, map(BLACKBOARD.fullmatch, own)):
        attempts[match["who"]][match["time"]].append(match)
    title = "_".join(shared_parts(who.split("_")[:-1] for who in attempts))
    for who, made in attempts.items():
        time, user = max(made), who.removeprefix(f"{title}_")
        student = Student(user, user, notes=latest_note(len(made), time))
        for match in made[time]:
            if match["file"]:
                student.files += below(match[0], own[match[0]], match["file"])
            elif (receipt := _receipt(own[match[0]][0])) and who.endswith(f"_{receipt['user']}"):
                student.name, student.id = receipt["name"], receipt["user"]
        yield replace(student, logins=(student.id,))


def plain(top: Top) -> list[Student]:
    students: dict[str, Student] = {}
    for name, files in top.items():
        who = name if is_folder(files) else re.sub(r"(?i)(?<=.)(\.py|\.ipynb|\.zip|\.tar)?\.\w+$", "", name)
        students.setdefault(who, Student(who, logins=(who,))).files += below(name, files)
    return list(students.values())


def _receipt(file: File) -> re.Match[str] | None:
    with suppress(Unreadable):
        return _RECEIPT.match(file.read(_MAX_RECEIPT_BYTES).decode(errors="replace"))
    return None


def _metadata(top: Top) -> dict[str, Any]:
    import yaml

    try:
        # This loader reads every value as text, and builds none of the Ruby objects that the file may name.
        found = (
            yaml.load(top[METADATA][0].read(MAX_ZIP_BYTES), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            if METADATA in top
            else {}
        )
        if not all(isinstance(member, dict) for entry in found.values() for member in entry.get(":submitters") or ()):
            raise TypeError
    except (Unreadable, yaml.YAMLError, AttributeError, TypeError, RecursionError):
        raise FoldspecError(
            f"{METADATA} cannot be read, so the students have no names; export the class again"
        ) from None
    return dict(found)


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(re.sub(r" (?=Z|[+-]\d)", "", text.replace("UTC", "Z")))
    except ValueError:
        time = datetime.min
    return time if time.tzinfo else time.replace(tzinfo=UTC)
