"""Canvas's names: name_[LATE_]ID_UPLOAD_file. They have no word of their own, so other names can fit by chance."""

import re
from collections import defaultdict
from dataclasses import replace
from math import log
from statistics import median_low
from typing import NamedTuple

from foldspec.grading.classes.choosing import count_solutions
from foldspec.grading.classes.students import Student, Top, below

_ID = r"[1-9]\d{0,19}"
_FILE = rf"_(?:(?P<upload>{_ID})_(?P<file>.+)|(?P<text>(?:text|link)\.html))"
NAME = re.compile(rf"(?s)(?:(?P<name>.*?)_)??(?:(?P<late>LATE|late)_)?(?P<id>(?<=_){_ID}|anon_[A-Za-z0-9]+){_FILE}")
# Canvas takes a number between underscores out of a name, but leaves one at its end, as in the group tue_1.
_ENDING_IN_A_NUMBER = re.compile(rf"(?s)(?P<name>.*?_\d+)_(?P<late>)(?P<id>{_ID}){_FILE}")
_MOST_GROUPS = 99
_LATE = "It was handed in late."


class _Reading(NamedTuple):
    name: str
    id: str
    upload: int
    file: str
    is_late: bool

    @staticmethod
    def of(match: re.Match[str]) -> "_Reading":
        name, file = match["name"] or match["id"], match["file"] or match["text"]
        return _Reading(name, match["id"], int(match["upload"] or 0), file, bool(match["late"]))

    @property
    def who(self) -> tuple[str, str]:
        return self.name, self.id


def students_in(own: Top, top: Top) -> list[Student]:
    """Of two uploads of one name, the later has the higher number."""
    uploads = defaultdict[tuple[str, str], list[tuple[_Reading, str]]](list)
    for name, reading in sorted(_readings(own).items(), key=lambda each: each[1].upload):
        uploads[reading.who].append((reading, name))
    students = []
    for who, made in uploads.items():
        student, latest = Student(*who), {reading.file: (reading.upload, name) for reading, name in made}
        for file, (upload, name) in latest.items():
            student.files += [replace(each, upload=upload) for each in below(name, own[name], file)]
        for file in dict.fromkeys(reading.file for reading, name in made if latest[reading.file][1] != name):
            student.notes.append(f"{file} was uploaded again; the later upload, number {latest[file][0]}, was used.")
        student.notes += [_LATE] if any(reading.is_late for reading, _ in made) else []
        students.append(student)
    return students


def doubt_about(own: Top, exercise: str) -> str:
    """Why these may be the files of many people, such as lab_3_20270001_solution.py, and not Canvas's."""
    readings = list(_readings(own).values())
    if any(each.is_late or not each.upload or not each.id.isdigit() for each in readings):
        return ""
    if 2 * len({(each.who, each.file) for each in readings}) <= len(readings):
        return "most would be further uploads of one student's file"
    if len({each.name for each in readings}) == 1:
        students = students_in(own, own)
        if any(count_solutions(student.files, exercise) > 1 for student in students):
            return f"all the solutions would be from someone called {students[0].name}"
    return ""


def _readings(own: Top) -> dict[str, _Reading]:
    """tue_1_101_9001_a.py is a.py from tue_1, or 9001_a.py from tue. The other names tell which."""
    first = {name: _Reading.of(match) for name in own if (match := NAME.fullmatch(name))}
    second = {
        name: _Reading.of(match)
        for name, reading in first.items()
        if (match := _ENDING_IN_A_NUMBER.fullmatch(name)) and match["name"] == "_".join(reading.who)
    }
    certain = [reading.upload for name, reading in first.items() if name not in second and reading.upload]
    usual, uploads = median_low(certain) if certain else 0, defaultdict[tuple[str, str], list[int]](list)
    for reading in first.values():
        uploads[reading.who].append(reading.upload)

    def is_second(one: _Reading, other: _Reading) -> bool:
        if len(same := uploads[one.who]) > 1:
            # A student has one id, and each of their uploads a number of its own.
            return len(set(same)) == 1
        if usual and other.upload:
            # The uploads for one assignment have numbers of about one size.
            return abs(log(other.upload / usual)) < abs(log(one.upload / usual))
        return int(one.id) <= _MOST_GROUPS and not 0 < other.upload < one.upload

    return first | {name: other for name, other in second.items() if is_second(first[name], other)}
