"""Which rows of a gradebook get which student's mark."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from foldspec.grading.classes.gradebooks import Gradebook, Person, number_in
from foldspec.grading.classes.platforms import Download
from foldspec.grading.classes.students import Platform, Student
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted

# What Moodle leaves out of a group's name, or changes in it, to make a folder's.
_NOT_IN_A_FOLDERS_NAME = re.compile(r"""&amp;|amp;|[&<>"`|':\\/_\s]""")


class Filled(NamedTuple):
    """`remarks` hold, for each thing that the teacher should look at, the people to whom it applies."""

    content: bytes
    summary: str
    remarks: dict[str, list[str]]


class Matching:
    """It refuses at once a sheet that cannot take the marks, before the long work of grading."""

    def __init__(self, gradebook: Gradebook, download: Download, out_of: float | None = None) -> None:
        self._gradebook, self._students = gradebook, download.students
        self._out_of = _scale(gradebook, out_of)
        self._people = _people_of(download, gradebook)
        if not any(self._people):
            raise FoldspecError(
                f"no student of the download is in {gradebook.sheet.path}: {_why_none(download, gradebook)}"
            )

    def filled(self, scores: Sequence[float | None]) -> Filled:
        """`scores` are in the order of the download's students."""
        book, marks, remarks = self._gradebook, {}, defaultdict[str, list[str]](list)
        claims = Counter(person for people in self._people for person in people)
        for student, people, score in zip(self._students, self._people, scores, strict=True):
            if not people:
                remarks["Not entered, since no one row has their id"].append(student.label)
            for person in people:
                if claims[person] > 1:
                    remarks["Not entered, since several submissions have their id"].append(student.label)
                elif person.closed:
                    remarks[f"Not entered, since they are {person.closed}"].append(person.name)
                elif score is None:
                    remarks["Not entered, since their mark is yours to decide"].append(person.name)
                else:
                    earlier, mark = person.row[book.column], book.written(score * self._out_of)
                    marks[person.row] = mark
                    if earlier and number_in(earlier) != number_in(mark):
                        remarks["An earlier mark was replaced"].append(f"{person.name} ({earlier} by {mark})")
        if absent := [person.name for person in book.people if person not in claims]:
            remarks["Left as they were, since no submission has their id"] = absent
        summary = f"{counted(len(marks), 'mark')} out of {self._out_of:g} under {book.sheet.header[book.column]}"
        if number_in(book.maximum) not in (None, self._out_of):
            summary += f", whose maximum is {book.maximum}"
        return Filled(book.sheet.with_cells(book.column, marks), f"{summary}, for {book.platform.label}", dict(remarks))


def _scale(gradebook: Gradebook, out_of: float | None) -> float:
    maximum, path = number_in(gradebook.maximum), gradebook.sheet.path
    if out_of is None:
        if not maximum:
            raise FoldspecError(f"{path} gives the assignment no maximum points; pass --out-of")
        return maximum
    if gradebook.platform is Platform.MOODLE and maximum and out_of > maximum:
        raise FoldspecError(f"--out-of is more than the maximum in {path}, {maximum:g}; Moodle skips a mark above that")
    return out_of


def _people_of(download: Download, gradebook: Gradebook) -> list[list[Person]]:
    """A platform's own ids are small numbers, which would fit other people in any other list."""
    is_own, by_key = download.platform is gradebook.platform, defaultdict[str, list[Person]](list)
    for person in gradebook.people:
        for key in {person.id} if is_own else {login.casefold() for login in person.logins}:
            by_key[key].append(person)

    def by_id(student: Student) -> list[Person]:
        keys = [student.id] if is_own else [login.casefold() for login in student.logins]
        people = list(dict.fromkeys(person for key in keys for person in by_key.get(key, [])))
        return people if len({person.id for person in people}) == 1 else []

    column = _group_column(download, gradebook) if is_own else None
    if column is None:
        return [by_id(student) for student in download.students]
    # The number in a group's folder is the group's, and may be some participant's too. Older versions of Moodle give
    # each member a folder, named after the group and the member.
    groups = defaultdict[str, list[Person]](list)
    for person in gradebook.people:
        groups[_plain(person.row[column])].append(person)
    return [
        groups.get(_plain(student.name))
        or [x for x in by_id(student) if _plain(student.name).startswith(f"{_plain(x.row[column])}-")]
        for student in download.students
    ]


def _group_column(download: Download, gradebook: Gradebook) -> int | None:
    names = [_plain(student.name) for student in download.students]
    for column in gradebook.group_columns:
        groups = {_plain(person.row[column]) for person in gradebook.people}
        if column == gradebook.sheet.column("Group") or 2 * sum(name in groups for name in names) > len(names):
            return column
    return None


def _plain(name: str) -> str:
    return _NOT_IN_A_FOLDERS_NAME.sub("", name)


def _why_none(download: Download, gradebook: Gradebook) -> str:
    first = download.students[0]
    if download.platform is Platform.CANVAS and first.id.startswith("anon_"):
        return "it is anonymous. Canvas imports no marks for an assignment while it is so."
    if download.platform is gradebook.platform:
        return f"it does not have {first.name}, for one. Are both of the same course and assignment?"
    if download.platform in (Platform.CANVAS, Platform.MOODLE):
        return f"the ids in {download.platform.label}'s names mean nothing to {gradebook.platform.label}."
    return f"none is known by a student number, user name or email that it has, as {first.name} is not."
