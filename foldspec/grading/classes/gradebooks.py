"""What the rows and columns mean in Canvas's gradebook export and in Moodle's grading worksheet."""

import re
from dataclasses import dataclass
from pathlib import Path

from foldspec.grading.classes.sheets import Row, Sheet
from foldspec.grading.classes.students import Platform
from foldspec.support.errors import FoldspecError

# As Canvas reads a number: its last point or comma is the decimal one.
_NUMBER = re.compile(r"(?P<whole>\d[\d.,\s]{0,15}?)(?:(?P<point>[.,])(?P<fraction>\d+))?")
_ASSIGNMENT = re.compile(r"(?s)(?P<title>.*) \((?P<id>\d+)\)")
# "Participant 12", in the teacher's language.
_PARTICIPANT = re.compile(r"\D+(?P<id>\d+)")
_POINTS_POSSIBLE = re.compile(r"(?i)points\spossible")
_KEPT = {"EX": "excused", "N/A": "not open to a mark in Canvas"}


@dataclass(frozen=True)
class Person:
    """`id` is the platform's own, and `logins` are their other ids. `closed` says why they can be given no mark."""

    row: Row
    name: str
    id: str
    logins: tuple[str, ...]
    closed: str


@dataclass(frozen=True)
class Gradebook:
    """`maximum` is as the sheet writes it. Any of the `group_columns` may name each person's group."""

    platform: Platform
    sheet: Sheet
    column: int
    maximum: str
    people: list[Person]
    group_columns: tuple[int, ...] = ()

    def written(self, mark: float) -> str:
        """Both platforms read a decimal point in any language. A comma is used only where the sheet has one."""
        maximum = _NUMBER.fullmatch(self.maximum)
        return f"{mark:.2f}".replace(".", (maximum and maximum["point"]) or ".")


def number_in(cell: str) -> float | None:
    found = _NUMBER.fullmatch(cell)
    return float(re.sub(r"\D", "", found["whole"]) + "." + (found["fraction"] or "0")) if found else None


def read_gradebook(path: Path, column: str | None = None) -> Gradebook:
    sheet = Sheet(path)
    is_canvas = sheet.column("ID") is not None and any(sheet.column(x) is not None for x in ("Student", "LastName"))
    identifier = sheet.column("Identifier") or 0
    if not is_canvas and not any(_PARTICIPANT.fullmatch(row[identifier]) for row in sheet.rows):
        raise _neither(sheet)
    return _canvas(sheet, column) if is_canvas else _moodle(sheet, identifier, column)


def _canvas(sheet: Sheet, wanted: str | None) -> Gradebook:
    sheet.require_aligned()
    points = next((row for row in sheet.rows if any(map(_POINTS_POSSIBLE.search, row.cells))), Row(0, 0, ()))
    # A total is read-only, and may end in a grading period's name, such as (2027).
    assignments = {
        place: (title, *found.groups())
        for place, title in enumerate(sheet.header)
        if (found := _ASSIGNMENT.fullmatch(title)) and (not points[place] or number_in(points[place]) is not None)
    }
    if not assignments:
        raise FoldspecError(f"{sheet.path} has no assignment's column. Publish the assignment, and export it again.")
    fitting = [x for x, names in assignments.items() if not wanted or wanted.casefold() in map(str.casefold, names)]
    if len(fitting) != 1:
        fault = "several assignments" if fitting else f"no assignment called {wanted}"
        choices = "".join(f"\n{sheet.header[place]}" for place in fitting or assignments)
        raise FoldspecError(f"{sheet.path} has {fault}. Pass --column with the title or the number of one:{choices}")
    (column,), people = fitting, []
    for row in sheet.rows:
        if ids := _cells(sheet, row, "ID"):
            name = ", ".join(_cells(sheet, row, "Student", "LastName", "FirstName"))
            logins = _cells(sheet, row, "SIS User ID", "SIS Login ID", "Integration ID")
            # pandas writes 101.0 in a column that has an empty cell, and Canvas reads that.
            people.append(Person(row, name, ids[0].removesuffix(".0"), logins, _KEPT.get(row[column].upper(), "")))
    if not people:
        raise FoldspecError(f"{sheet.path} lists no students")
    return Gradebook(Platform.CANVAS, sheet, column, points[column], people)


def _moodle(sheet: Sheet, identifier: int, wanted: str | None) -> Gradebook:
    """Its headers are in the teacher's language, and its columns always in one order."""
    ids = {row: found["id"] for row in sheet.rows if (found := _PARTICIPANT.fullmatch(row[identifier]))}
    column, top = sheet.column(wanted or "Grade"), sheet.column("Maximum grade")
    if wanted and column is None:
        raise FoldspecError(f"{sheet.path} has no column called {wanted}")
    if sheet.column("Scale") is not None:
        raise FoldspecError(f"{sheet.path} is for an assignment that is graded on a scale; only points can be entered")
    top = top or next((x for x in range(len(sheet.header) - 2, 2, -1) if _is_maximum(list(ids), x)), None)
    if top is None:
        raise _neither(sheet)
    sheet.require_aligned()
    column = top - 1 if column is None else column
    if len({number_in(row[top]) for row in ids}) > 1:
        raise FoldspecError(f"{sheet.path} does not give every row the same {sheet.header[top]}; export it again")
    people = []
    for row, number in ids.items():
        # Under anonymous marking the status comes straight after the identifier.
        name = _cells(sheet, row, "Full name") or ((row[1],) if column > 3 else ())
        is_locked = _cells(sheet, row, "Grade can be changed") == ("No",)
        people.append(
            Person(row, name[0] if name else row[identifier], number, row.cells[2 : column - 1], "locked" * is_locked)
        )
    group = sheet.column("Group")
    groups = (group,) if group else tuple(range(max(column - 2, 2), column))
    return Gradebook(Platform.MOODLE, sheet, column, next(iter(ids))[top], people, groups)


def _is_maximum(rows: list[Row], column: int) -> bool:
    """One number for all, between the grade and a word."""
    return len({row[column] for row in rows}) == 1 and all(
        number_in(row[column])
        and (not row[column - 1] or number_in(row[column - 1]) is not None)
        and row[column + 1][:1].isalpha()
        for row in rows
    )


def _cells(sheet: Sheet, row: Row, *titles: str) -> tuple[str, ...]:
    return tuple(row[place] for title in titles if (place := sheet.column(title)) is not None and row[place])


def _neither(sheet: Sheet) -> FoldspecError:
    return FoldspecError(
        f"{sheet.path} is neither Canvas's gradebook export (Grades, Export) nor Moodle's grading worksheet for points "
        f"(in the assignment: Download grading worksheet), with its students. Its first row, which must be the header, "
        f"starts with: {', '.join(sheet.header[:3])[:80]}"
    )
