"""The files in which a run of `grade` leaves its results."""

from collections.abc import Callable
from itertools import chain, count
from pathlib import Path

import typer

from foldspec.grading.classes.matching import Filled
from foldspec.grading.journal import Journal
from foldspec.reporting import class_page, tables
from foldspec.reporting.report import Report
from foldspec.support import files
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted, printable

_OF_A_CLASS = frozenset({class_page.PAGE, class_page.TABLE, class_page.FEEDBACK, class_page.GRADEBOOK})


class Tables:
    """The paths are checked at once, before long work would be lost to a mistyped one."""

    def __init__(self, exercise: str, csv: Path | None, junit: Path | None, inputs: list[Path]) -> None:
        self._exercise = exercise
        given: list[tuple[Path | None, Callable[[list[tables.Row], str], str]]] = [
            (csv, tables.csv_text),
            (junit, tables.junit_text),
        ]
        self.texts = {path: text_of for path, text_of in given if path}
        # A forgotten file name after --csv would make a submission the output.
        taken = {path.resolve() for path in inputs} | {part.resolve() for part in inputs[0].rglob("*")}
        for path in filter(None, (csv, junit)):
            files.require_writable(path)
            if (
                path.is_dir()
                or path.resolve() in taken
                or path.suffix.lower() in (".py", ".ipynb", ".jsonl", ".json", ".gz", ".zip")
            ):
                raise FoldspecError(f"will not write a table to {path}; name a file of its own, such as results.csv")
            taken.add(path.resolve())

    def write(self, rows: list[tables.Row], *, partial: bool = False) -> list[str]:
        """Returns why any could not be written."""
        faults = []
        for path, text_of in self.texts.items():
            try:
                files.write_text(_partial(path) if partial else path, text_of(rows, self._exercise))
            except FoldspecError as error:
                faults.append(str(error))
        return faults

    def keep(self, rows: list[tables.Row], journal: Journal) -> None:
        """Of a run that was cut short. Under another name, so that no part of a class is taken for the whole."""
        if not rows:
            if not journal.earlier:
                journal.discard()
            return
        faults = self.write(rows, partial=True)
        where = (
            f" They are in {' and '.join(str(_partial(path)) for path in self.texts)}."
            if self.texts and not faults
            else ""
        )
        again = " The same command goes on from them." if journal.is_kept else ""
        typer.echo(printable(f"foldspec: stopped after {counted(len(rows), 'result')}.{where}{again}"), err=True)

    def remove_partial(self) -> None:
        for path in self.texts:
            _partial(path).unlink(missing_ok=True)


def class_folder(given: Path | None, inputs: list[Path], *, force: bool) -> Path:
    """By default a new one, since a teacher may have added to the feedback in the last."""
    names = (Path(name) for name in chain(["marks"], (f"marks-{number}" for number in count(2))))
    folder = given or next(path for path in names if not path.exists())
    if any(folder.resolve().is_relative_to(each.resolve()) for each in inputs):
        raise FoldspecError(
            f"{folder} would lie inside the download, and be taken for a student; pass --out with another folder"
        )
    if inside := [each for each in inputs if each.resolve().is_relative_to(folder.resolve())]:
        raise FoldspecError(f"{inside[0]} lies in {folder}, which would be replaced; pass --out with another folder")
    files.require_free(folder, force=force, contents=_OF_A_CLASS)
    return folder


def write_class(
    folder: Path,
    reports: list[Report],
    rows: list[tables.Row],
    exercise: str,
    remark: str,
    filled: Filled | None,
    *,
    force: bool,
) -> None:
    files.require_free(folder, force=force, contents=_OF_A_CLASS)
    with files.replacing(folder, force=force, private=True) as staged:
        (staged / class_page.FEEDBACK).mkdir(parents=True)
        page = class_page.class_page(reports, exercise, remark, filled.remarks if filled else {})
        (staged / class_page.PAGE).write_text(page, encoding="utf-8")
        if filled:
            (staged / class_page.GRADEBOOK).write_bytes(filled.content)
        # With a byte order mark, without which Excel garbles accents.
        (staged / class_page.TABLE).write_text(tables.csv_text(rows, exercise), encoding="utf-8-sig", newline="")
        for report, name in zip(reports, class_page.feedback_names(reports), strict=True):
            (staged / class_page.FEEDBACK / name).write_text(class_page.feedback_text(report), encoding="utf-8")


def _partial(table: Path) -> Path:
    return table.with_suffix(f".partial{table.suffix}")
