"""foldspec generate"""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from foldspec.commands import options
from foldspec.commands.output import Output

_SEEDS = 2**128


def generate(
    exercise: Annotated[str, typer.Argument(metavar="EXERCISE", help="Its function's name.")],
    out: Annotated[Path, typer.Option(metavar="SUITE", help="The folder to make. Keep it private.")],
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Whoever guesses it can remake the suite. [default: fresh, 128 bits]"),
    ] = None,
    small: Annotated[bool, typer.Option("--small", help="Leave the large cases out, for bulk work.")] = False,
    force: options.Force = False,
) -> None:
    """Make hidden test fixtures of measured strength."""
    from foldspec import files, registry
    from foldspec.runner.launcher import Launcher
    from foldspec.runner.policy import Policy
    from foldspec.suites import auditing, storage

    registry.spec(exercise)
    files.require_free(out, force=force, contents=storage.CONTENTS)
    with Launcher(Policy(confined=False, torch_only=True)) as launcher, Output("Trying the known mistakes"):
        from foldspec.answers import Answers
        from foldspec.suites.making import write_suite

        with Answers(launcher) as answers:
            seed = secrets.randbelow(_SEEDS) if seed is None else seed % _SEEDS
            write_suite(answers, exercise, seed, out, force=force, small=small)
    typer.echo(auditing.summary(auditing.audit_record(storage.read_suite(out))))
