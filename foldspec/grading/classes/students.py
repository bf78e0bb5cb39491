"""The students in a download, and the names at its top from which each platform's reader finds them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from enum import StrEnum

from foldspec.grading.classes.trees import File

# The files below each name at the top, without that name. A file at the top has no parts left.
Top = dict[str, list[File]]


class Platform(StrEnum):
    MOODLE = "moodle"
    CANVAS = "canvas"
    GRADESCOPE = "gradescope"
    NBGRADER = "nbgrader"
    BLACKBOARD = "blackboard"
    NONE = "none"

    @property
    def label(self) -> str:
        others = {Platform.NBGRADER: "nbgrader", Platform.NONE: "one folder or file for each student"}
        return others.get(self, self.capitalize())


@dataclass
class Student:
    """Or a group. `logins` are what others than the platform know them by: a student number, user name or email.

    `label` is the name, with whatever tells it from a namesake's.
    """

    name: str
    id: str = ""
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    logins: tuple[str, ...] = ()
    label: str = ""


def by_top(files: list[File]) -> Top:
    top: Top = defaultdict(list)
    for file in (file for file in files if file.parts):
        top[file.parts[0]].append(replace(file, parts=file.parts[1:]))
    return dict(top)


def is_folder(files: list[File]) -> bool:
    return any(file.parts or not (file.content or file.obstacle) for file in files)


def below(name: str, files: list[File], original: str = "") -> list[File]:
    """A folder's files as its student knows them, or a lone file under its `original` name."""
    if is_folder(files):
        return [replace(file, shown="/".join(file.parts) or name) for file in files if file.parts or file.obstacle]
    return [replace(file, parts=(original or name,), shown=original or name) for file in files]


def latest_note(count: int, which: str) -> list[str]:
    return [f"The latest of {count} submissions was used: {which}."] if count > 1 else []


def told_apart(students: list[Student]) -> list[Student]:
    names, labels, apart = Counter(student.name for student in students), Counter[str](), []
    for student in students:
        label = f"{student.name} ({student.id})" if student.id and names[student.name] > 1 else student.name
        labels[label] += 1
        apart.append(replace(student, label=label if labels[label] == 1 else f"{label} #{labels[label]}"))
    return sorted(apart, key=lambda student: student.label.casefold())
