"""The part of `grade` that only --students has: reading the class and its gradebook, and saying what was found."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import typer

from foldspec.grading.classes.choosing import submission_from
from foldspec.grading.classes.gradebooks import read_gradebook
from foldspec.grading.classes.matching import Filled, Matching
from foldspec.grading.classes.platforms import Download, read_download
from foldspec.grading.classes.students import Platform, Student
from foldspec.reporting import class_page
from foldspec.runner.submission import Submission
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted, printable, wrapped

_MOST_NAMED = 20


def download_in(paths: list[Path], exercise: str, platform: Platform | None) -> Download:
    if len(paths) > 1:
        raise FoldspecError("with --students, give one folder or zip, which holds the whole class")
    download = read_download(paths[0], exercise, platform)
    typer.echo(printable(f"foldspec: {remark_on(download)}"), err=True)
    return download


def matching_of(gradebook: Path, download: Download, column: str | None, out_of: float | None) -> Matching:
    return Matching(read_gradebook(gradebook, column), download, out_of)


def handed_in(students: Iterable[Student], exercise: str) -> Iterator[Submission]:
    for student in students:
        chosen = submission_from(student.files, exercise)
        notes = (*student.notes, *chosen.notes)
        yield replace(chosen, student=student.label, notes=notes, extra={"student_id": student.id})


def remark_on(download: Download) -> str:
    strays = f"These belong to no student: {_some(download.strays)}." if download.strays else ""
    found = f"{counted(len(download.students), 'student')} ({download.platform.label})."
    return " ".join(filter(None, [found, download.doubt, strays]))


def closing_text(folder: Path, download: Download, filled: Filled | None) -> str:
    """A doubt is said again, since the results have pushed it off the screen."""
    lines = wrapped("", printable(download.doubt))
    lines += [f"Open {folder / class_page.PAGE}. Beside it are marks.csv and, in feedback/, a file for each student."]
    if filled:
        lines += ["", printable(f"{folder / class_page.GRADEBOOK} has {filled.summary}.")]
        lines += [x for what, who in filled.remarks.items() for x in wrapped("  ", printable(f"{what}: {_some(who)}"))]
    return "\n".join(lines)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")
