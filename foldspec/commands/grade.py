"""foldspec grade"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldspec import files
from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.errors import FoldspecError
from foldspec.report import Report
from foldspec.runner.policy import CPU_SECONDS, Policy
from foldspec.submission import Submission

if TYPE_CHECKING:
    from foldspec.grading.journal import Journal
    from foldspec.grading.results import Row

    # For each file, what makes its text.
    Tables = Mapping[Path, Callable[[list[Row], str], str]]


def grade(
    suite: options.Suite,
    submissions: Annotated[
        list[Path], typer.Argument(metavar="SUBMISSION", help="Files, notebooks, folders of them, or samples.jsonl.")
    ],
    jobs: options.Jobs = None,
    json: options.Json = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a CSV file.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a JUnit XML file.")] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show failed private cases in full. For the author.")
    ] = False,
    no_diagnosis: Annotated[bool, typer.Option("--no-diagnosis", help="Save time by not naming mistakes.")] = False,
    waive: options.Waive = None,
    cpu_limit: options.CpuLimit = CPU_SECONDS,
    no_sandbox: options.NoSandbox = False,
) -> None:
    """Judge submissions with a suite, without leaking it."""
    from foldspec.runner.confinement import obstacle
    from foldspec.runner.launcher import Launcher

    if not no_sandbox and (reason := obstacle()):
        raise FoldspecError(f"submissions cannot be confined here: {reason}. If you trust them, pass --no-sandbox.")
    _check_tables([path for path in (csv, junit) if path], [suite, *submissions])
    hidden = tuple(str(path.resolve()) for path in (suite.parent if suite.is_file() else suite, *submissions))
    with Launcher(Policy(not no_sandbox, torch_only=True, hidden=hidden, cpu_seconds=cpu_limit)) as launcher:
        # Imported here, while the template imports torch on another core.
        from foldspec.answers import Answers
        from foldspec.formatting import counted
        from foldspec.grading import results
        from foldspec.grading.advice import Adviser
        from foldspec.grading.collecting import Collection
        from foldspec.grading.grader import Grader
        from foldspec.grading.journal import Journal
        from foldspec.judging.examination import check_waivers
        from foldspec.parallel import as_finished, cores
        from foldspec.suites.storage import read_suite

        opened = read_suite(suite)
        check_waivers(waive or [], [opened.spec])
        collection, finished, status = Collection(submissions, opened.spec.signature), {}, 0
        journal = Journal(opened.manifest["sha256"], hidden, waive, reveal, no_diagnosis, cpu_limit, no_sandbox)
        tables = {path: text_of for path, text_of in ((csv, results.csv_text), (junit, results.junit_text)) if path}
        if journal.earlier:
            typer.echo(f"foldspec: going on from {counted(journal.earlier, 'result')} of an earlier run.", err=True)
        try:
            with Answers(launcher) as answers, Output("Grading", collection.known_total(), bool(tables)) as output:
                grader = Grader(launcher, opened, waive or [], reveal, None if no_diagnosis else Adviser(answers))

                def report_of(submission: Submission) -> Report:
                    earlier = journal.find(submission)
                    return grader.grade(submission) if earlier is None else earlier

                for position, submission, report in as_finished(report_of, collection, jobs or cores()):
                    journal.add(submission, report)
                    finished[position] = results.Row.of(submission, report)
                    status = max(status, 2 if submission.missing else int(not report.passed))
                    output.advance()
                    output.record(results.record_of(submission, report)) if json else output.text(
                        results.text_of(report)
                    )
        except BaseException:
            _keep([finished[position] for position in sorted(finished)], tables, opened.spec.name, journal)
            raise

    rows = [finished[position] for position in sorted(finished)]
    if collection.skipped:
        typer.echo(
            f"foldspec: samples skipped because their task_id names another exercise: {collection.skipped}", err=True
        )
    if not rows:
        journal.discard()
        raise FoldspecError(f"there was no submission for {opened.spec.name}")
    faults = _write(tables, rows, opened.spec.name)
    typer.echo(f"\n{results.summary(rows)}", err=True) if json else output.text(f"\n{results.summary(rows)}")
    if faults:
        raise FoldspecError(f"{'; '.join(faults)}. The same command writes it without grading again.")
    journal.discard()
    for path in tables if journal.earlier else ():
        _partial(path).unlink(missing_ok=True)
    raise typer.Exit(status)


def _keep(rows: "list[Row]", tables: "Tables", exercise: str, journal: "Journal") -> None:
    """Under another name, so that no part of a class is taken for the whole."""
    from foldspec.formatting import counted, printable

    if not rows:
        if not journal.earlier:
            journal.discard()
        return
    partial = {_partial(path): text_of for path, text_of in tables.items()}
    faults = _write(partial, rows, exercise)
    where = f" They are in {' and '.join(map(str, partial))}." if partial and not faults else ""
    again = " The same command goes on from them." if journal.is_kept else ""
    typer.echo(printable(f"foldspec: stopped after {counted(len(rows), 'result')}.{where}{again}"), err=True)


def _partial(table: Path) -> Path:
    return table.with_suffix(f".partial{table.suffix}")


def _write(tables: "Tables", rows: "list[Row]", exercise: str) -> list[str]:
    """Returns why any could not be written."""
    faults = []
    for path, text_of in tables.items():
        try:
            files.write_text(path, text_of(rows, exercise))
        except FoldspecError as error:
            faults.append(str(error))
    return faults


def _check_tables(tables: list[Path], inputs: list[Path]) -> None:
    """A forgotten file name after --csv would make a submission the output."""
    taken = {path.resolve() for path in inputs} | {part.resolve() for part in inputs[0].glob("*")}
    for path in tables:
        files.require_writable(path)
        if path.is_dir() or path.resolve() in taken or path.suffix.lower() in (".py", ".ipynb", ".jsonl"):
            raise FoldspecError(f"will not write a table to {path}; name a file of its own, such as results.csv")
        taken.add(path.resolve())
