"""foldspec fuzz"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.runner.sandbox.policy import CPU_SECONDS, Policy


def fuzz(
    solutions: Annotated[list[Path], typer.Argument(metavar="SOLUTION", help="Python files or notebooks.")],
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Replay the run that printed this seed.")] = None,
    time: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Keep searching each for this long.")] = 0,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Also enumerate every small pattern.")] = False,
    size: Annotated[
        str | None, typer.Option(metavar="B=4,L=1024", help="Also try these sizes. Other axes stay small.")
    ] = None,
    exercise: Annotated[
        str | None, typer.Option(metavar="FILE", help="An exercise's file, or a built-in name.")
    ] = None,
    dtypes: options.Dtypes = None,
    only: options.Only = None,
    device: options.Device = "cpu",
    layout: options.Layout = None,
    hints: options.Hints = 1,
    json: options.Json = False,
    waive: options.Waive = None,
    jobs: options.Jobs = None,
    memory: options.Memory = "2GB",
    cpu_limit: options.CpuLimit = CPU_SECONDS,
    no_sandbox: options.NoSandbox = False,
) -> None:
    """Find out whether solutions are right and, if not, why."""
    from foldspec.fuzzing.launching import campaign
    from foldspec.fuzzing.settings import Settings
    from foldspec.runner.sandbox import protection
    from foldspec.runner.submission import read_submission

    if warning := protection.warning(not no_sandbox):
        typer.echo(f"foldspec: {warning}", err=True)
    policy, status = Policy(confined=not no_sandbox, cpu_seconds=cpu_limit), 0
    scope = dtypes or [], only or [], device
    settings = Settings(exercise, seed, time, exhaustive, waive or [], size, layout or [], hints, memory, *scope)
    with (
        campaign(policy, settings, is_for_one=len(solutions) == 1) as started,
        Output("Fuzzing", len(solutions)) as output,
    ):
        from foldspec.fuzzing.candidates import fuzz_submission
        from foldspec.support.parallel import as_finished

        submissions, at_once = map(read_submission, solutions), started.workers.memory.jobs_of_fuzz(jobs)
        options.say_if_fewer(jobs and min(jobs, len(solutions)), at_once, memory)
        for _, submission, reports in as_finished(partial(fuzz_submission, started), submissions, at_once):
            output.advance()
            for report in reports:
                output.record(report.as_dict()) if json else output.text(f"{report}\n")
                status = max(status, 2 if submission.missing else int(not report.passed))
    raise typer.Exit(status)
