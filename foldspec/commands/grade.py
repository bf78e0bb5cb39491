"""foldspec grade"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.runner.sandbox.policy import CPU_SECONDS
from foldspec.support.errors import FoldspecError

if TYPE_CHECKING:
    from foldspec.grading.classes.platforms import Student
    from foldspec.reporting.report import Report
    from foldspec.runner.submission import Submission


def grade(
    suite: options.Suite,
    submissions: Annotated[
        list[Path],
        typer.Argument(
            metavar="SUBMISSION", help="Files, notebooks, folders of them, a model's samples, or - for stdin."
        ),
    ],
    students: Annotated[
        bool,
        typer.Option("--students", help="It is a class's download, a folder or a zip: give each student one mark."),
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="With --students: for the page and feedback. [default: a new marks/]"),
    ] = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a CSV file.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a JUnit XML file.")] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show failed private cases in full. For the author.")
    ] = False,
    no_diagnosis: Annotated[bool, typer.Option("--no-diagnosis", help="Save time by not naming mistakes.")] = False,
    hints: options.Hints = 1,
    waive: options.Waive = None,
    cpu_limit: options.CpuLimit = CPU_SECONDS,
    no_sandbox: options.NoSandbox = False,
    partial_sandbox: options.PartialSandbox = False,
    force: options.Force = False,
) -> None:
    """Judge submissions with a suite, without leaking it."""
    from foldspec.grading.grader import Grader
    from foldspec.runner.sandbox import protection
    from foldspec.support.parallel import as_finished, cores

    if out and (reveal or not students):
        raise FoldspecError("--out holds the students' feedback, so it needs --students, and cannot go with --reveal")
    settings = {
        "waive": waive or [],
        "reveal": reveal,
        "diagnosis": not no_diagnosis,
        "hints": hints,
        "cpu_limit": cpu_limit,
    }
    sandbox = protection.chosen(no_sandbox=no_sandbox, partial_sandbox=partial_sandbox)
    with Grader(suite, jobs=jobs, sandbox=sandbox, hidden=submissions, retry_alone=True, **settings) as grader:  # type: ignore[arg-type]
        # Imported here, while the template imports torch on another core.
        from foldspec.commands import results
        from foldspec.grading.collecting import Collection
        from foldspec.grading.journal import Journal
        from foldspec.reporting import tables
        from foldspec.support.formatting import counted

        if warning := protection.warning(sandbox):
            typer.echo(f"foldspec: {warning}", err=True)
        spec, checksum = grader.suite.spec, grader.suite.manifest["sha256"]
        files = results.Tables(spec.name, csv, junit, [suite, *submissions])
        folder = results.class_folder(out, submissions, force=force) if students and not reveal else None
        members = _students_in(submissions) if students else []
        collection = Collection([] if students else submissions, spec)
        journal = Journal(checksum, [str(path.resolve()) for path in submissions], settings, no_sandbox)
        if journal.earlier:
            typer.echo(f"foldspec: going on from {counted(journal.earlier, 'result')} of an earlier run.", err=True)

        def report_of(submission: "Submission") -> "Report":
            earlier = journal.find(submission)
            return grader.submit(submission) if earlier is None else earlier

        finished, reports, status = dict[int, tables.Row](), dict[int, "Report"](), 0
        try:
            with Output("Grading", len(members) or collection.known_total(), bool(files.texts or folder)) as output:
                work = _handed_in(members, spec.name) if students else collection
                for position, submission, report in as_finished(report_of, work, jobs or cores()):
                    journal.add(submission, report)
                    finished[position] = tables.Row.of(submission, report)
                    reports |= {position: report} if folder else {}
                    status = max(status, 2 if submission.missing else int(not report.passed))
                    output.advance()
                    if json:
                        output.record(tables.record_of(submission, report))
                    else:
                        output.text(tables.text_of(report, briefly=bool(folder)))
        except BaseException:
            files.keep([finished[position] for position in sorted(finished)], journal)
            raise

    rows = [finished[position] for position in sorted(finished)]
    for omission in collection.omissions():
        typer.echo(f"foldspec: {omission}", err=True)
    if not rows:
        journal.discard()
        raise FoldspecError(f"there was no submission for {spec.name}")
    faults, summary = files.write(rows), f"\n{tables.summary(rows, checksum)}"
    if folder:
        results.write_class(folder, [reports[position] for position in sorted(reports)], rows, spec.name, force=force)
        summary += (
            f"\nOpen {folder / 'index.html'}. Beside it are marks.csv and, in feedback/, a file for each student."
        )
    typer.echo(summary, err=True) if json else output.text(summary)
    if faults:
        raise FoldspecError(f"{'; '.join(faults)}. The same command writes it without grading again.")
    journal.discard()
    if journal.earlier:
        files.remove_partial()
    raise typer.Exit(status)


def _students_in(downloads: list[Path]) -> "list[Student]":
    from foldspec.grading.classes.platforms import read_download
    from foldspec.support.formatting import counted, printable

    if len(downloads) > 1:
        raise FoldspecError("with --students, give one folder or zip, which holds the whole class")
    download = read_download(downloads[0])
    strays = f" These belong to no student: {', '.join(download.strays[:10])}." if download.strays else ""
    typer.echo(
        printable(f"foldspec: {counted(len(download.students), 'student')} ({download.platform}).{strays}"), err=True
    )
    return download.students


def _handed_in(students: "Iterable[Student]", exercise: str) -> "Iterator[Submission]":
    from foldspec.grading.classes.choosing import submission_from

    for student in students:
        chosen = submission_from(student.files, exercise)
        yield replace(
            chosen, student=student.name, notes=(*student.notes, *chosen.notes), extra={"student_id": student.id}
        )
