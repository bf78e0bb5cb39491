"""foldspec grade"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.grading.classes.students import Platform
from foldspec.runner.sandbox.policy import CPU_SECONDS
from foldspec.support.errors import FoldspecError
from foldspec.support.turns import MOST_PAUSED

if TYPE_CHECKING:
    from foldspec.reporting.report import Report
    from foldspec.runner.submission import Submission

_MOST_POINTS = 1_000_000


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
    platform: Annotated[
        Platform | None,
        typer.Option(case_sensitive=False, help="With --students: what made the download. [default: by its names]"),
    ] = None,
    gradebook: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --students: Canvas's or Moodle's sheet, to copy with the marks in it."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="TITLE", help="With --gradebook: the assignment, if the sheet has several.")
    ] = None,
    out_of: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="With --gradebook: full marks. [default: the sheet's maximum]"),
    ] = None,
    jobs: options.Jobs = None,
    memory: options.Memory = "2GB",
    json: options.Json = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a CSV file.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a JUnit XML file.")] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show failed private cases in full. For the author.")
    ] = False,
    no_diagnosis: Annotated[bool, typer.Option("--no-diagnosis", help="Save time by not naming mistakes.")] = False,
    exercise: Annotated[
        str | None, typer.Option(metavar="FILE", help="The suite's exercise, to also say when a solution goes wrong.")
    ] = None,
    hints: options.Hints = 1,
    waive: options.Waive = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="cpu, simulated, or cuda with --no-sandbox. [default: the suite's]"),
    ] = None,
    cpu_limit: options.CpuLimit = CPU_SECONDS,
    no_sandbox: options.NoSandbox = False,
    partial_sandbox: options.PartialSandbox = False,
    force: options.Force = False,
) -> None:
    """Judge submissions with a suite, without leaking it."""
    from foldspec.grading.grader import Grader
    from foldspec.runner.sandbox import protection
    from foldspec.support.parallel import as_finished

    if out and (reveal or not students):
        raise FoldspecError("--out holds the students' feedback, so it needs --students, and cannot go with --reveal")
    if gradebook and (reveal or not students):
        raise FoldspecError("--gradebook takes a class's marks, so it needs --students, and cannot go with --reveal")
    if platform and not students:
        raise FoldspecError("--platform says what made a class's download, so it needs --students")
    if not gradebook and (column or out_of is not None):
        raise FoldspecError("--column and --out-of say how to fill in a sheet, so they need --gradebook")
    if out_of is not None and not 0 < out_of <= _MOST_POINTS:
        raise FoldspecError(f"--out-of must be more than 0, and at most {_MOST_POINTS:,}")
    inputs = [*submissions, *filter(None, [gradebook])]
    of_a_run: dict[str, Any] = {"hidden": inputs, "retry_alone": True}
    settings: dict[str, Any] = {
        "waive": waive or [],
        "reveal": reveal,
        "diagnosis": not no_diagnosis,
        "exercise": exercise,
        "hints": hints,
        "cpu_limit": cpu_limit,
        "device": device,
    }
    sandbox = protection.chosen(no_sandbox=no_sandbox, partial_sandbox=partial_sandbox)
    with Grader(suite, jobs=jobs, memory=memory, sandbox=sandbox, **of_a_run, **settings) as grader:
        # Imported here, while the fork server imports torch on another core.
        from foldspec.commands import classes, results
        from foldspec.grading.collecting import Collection
        from foldspec.grading.journal import Journal
        from foldspec.reporting import tables
        from foldspec.reporting.assembling import unloaded
        from foldspec.runner.protocol import Kind, Problem
        from foldspec.suites import catalogue
        from foldspec.support.formatting import counted

        if warning := protection.warning(sandbox):
            typer.echo(f"foldspec: {warning}", err=True)
        options.say_if_fewer(jobs, grader.jobs, memory)
        if students and grader.is_catalogue:
            raise FoldspecError(f"--students marks one exercise; name its suite, as in {suite / 'EXERCISE'}")
        exercises = list(catalogue.suites_in(suite)) if grader.is_catalogue else grader.suite.spec
        name = suite.name if isinstance(exercises, list) else exercises.name
        checksum = catalogue.checksum_of(suite) if grader.is_catalogue else grader.suite.manifest["sha256"]
        files = results.Tables(name, csv, junit, [suite, *inputs])
        folder = results.class_folder(out, inputs, force=force) if students and not reveal else None
        download = classes.download_in(submissions, name, platform) if students else None
        matching = classes.matching_of(gradebook, download, column, out_of) if gradebook and download else None
        members = download.students if download else []
        collection = Collection([] if students else submissions, exercises)
        journal = Journal(checksum, [str(path.resolve()) for path in submissions], settings, no_sandbox)
        if journal.earlier:
            typer.echo(f"foldspec: going on from {counted(journal.earlier, 'result')} of an earlier run.", err=True)

        def report_of(submission: "Submission") -> "Report":
            earlier = journal.find(submission)
            if grader.is_catalogue and not submission.exercise:
                report = unloaded(submission.name, None, Problem(Kind.RAISED, submission.unreadable or ""))
                report.score = 0.0
                return report
            return grader.submit(submission, exercise=submission.exercise or None) if earlier is None else earlier

        finished, reports, status = dict[int, tables.Row](), dict[int, "Report"](), 0
        try:
            with Output("Grading", len(members) or collection.known_total(), bool(files.texts or folder)) as output:
                work = classes.handed_in(members, name) if students else collection
                for position, submission, report in as_finished(report_of, work, grader.jobs + MOST_PAUSED):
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
        raise FoldspecError(f"there was no submission for {name}")
    faults, summary = files.write(rows), f"\n{tables.summary(rows, checksum)}"
    if folder and download:
        in_order = [reports[position] for position in sorted(reports)]
        filled = matching.filled([row.score for row in rows]) if matching else None
        results.write_class(folder, in_order, rows, name, classes.remark_on(download), filled, force=force)
        summary += f"\n{classes.closing_text(folder, download, filled)}"
    typer.echo(summary, err=True) if json else output.text(summary)
    if faults:
        raise FoldspecError(f"{'; '.join(faults)}. The same command writes it without grading again.")
    journal.discard()
    if journal.earlier:
        files.remove_partial()
    raise typer.Exit(status)
