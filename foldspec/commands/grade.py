"""foldspec grade"""

from pathlib import Path
from typing import Annotated

import typer

from foldspec import files
from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.errors import FoldspecError
from foldspec.runner.policy import CPU_SECONDS, Policy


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
        from foldspec.grading import results
        from foldspec.grading.advice import Adviser
        from foldspec.grading.collecting import Collection
        from foldspec.grading.grader import Grader
        from foldspec.judging.examination import check_waivers
        from foldspec.parallel import as_finished, cores
        from foldspec.suites.storage import read_suite

        opened = read_suite(suite)
        check_waivers(waive or [], [opened.spec])
        collection, finished, status = Collection(submissions, opened.spec.signature), {}, 0
        with Answers(launcher) as answers, Output("Grading", collection.known_total()) as output:
            grader = Grader(launcher, opened, waive or [], reveal, None if no_diagnosis else Adviser(answers))
            for position, submission, report in as_finished(grader.grade, collection, jobs or cores()):
                output.advance()
                output.record(results.record_of(submission, report)) if json else output.text(results.text_of(report))
                finished[position] = results.Row.of(submission, report)
                status = max(status, 2 if submission.missing else int(not report.passed))

    rows = [finished[position] for position in sorted(finished)]
    if collection.skipped:
        typer.echo(
            f"foldspec: samples skipped because their task_id names another exercise: {collection.skipped}", err=True
        )
    if not rows:
        raise FoldspecError(f"there was no submission for {opened.spec.name}")
    typer.echo(f"\n{results.summary(rows)}", err=json)
    for path, text_of in ((csv, results.csv_text), (junit, results.junit_text)):
        if path:
            files.write_text(path, text_of(rows, opened.spec.name))
    raise typer.Exit(status)


def _check_tables(tables: list[Path], inputs: list[Path]) -> None:
    """A forgotten file name after --csv would make a submission the output."""
    taken = {path.resolve() for path in inputs} | {part.resolve() for part in inputs[0].glob("*")}
    for path in tables:
        files.require_writable(path)
        if path.is_dir() or path.resolve() in taken or path.suffix.lower() in (".py", ".ipynb", ".jsonl"):
            raise FoldspecError(f"will not write a table to {path}; name a file of its own, such as results.csv")
        taken.add(path.resolve())
