"""foldspec export"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from foldspec.commands import options


class Platform(StrEnum):
    PUBLIC = "public"
    PYTEST = "pytest"
    GRADESCOPE = "gradescope"


def export(
    suite: options.Suite,
    to: Annotated[Platform, typer.Option(help="What students get, a folder for pytest, or an autograder zip.")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="Where to write it. All but public hold the private cases.")
    ],
    waive: options.Waive = None,
    force: options.Force = False,
) -> None:
    """Package a suite for students, or for a platform without foldspec."""
    from foldspec.exporting.bundle import export_gradescope, export_pytest
    from foldspec.exporting.exported import for_gradescope
    from foldspec.exporting.public import export_public
    from foldspec.judging.examination import check_waivers
    from foldspec.suites.storage import read_suite
    from foldspec.support.formatting import printable

    opened = read_suite(suite)
    check_waivers(waive or [], [opened.spec])
    if to is Platform.PUBLIC:
        export_public(opened, out, force=force)
        typer.echo(
            printable(
                f"Wrote {out}: README.md, solution.py, test_public.py and problems.jsonl. It holds no private case."
            )
        )
        return
    (export_pytest if to is Platform.PYTEST else export_gradescope)(opened, out, waive or [], force=force)
    use = (
        f"Grade with: python {shlex.quote(str(out))} FILE" if to is Platform.PYTEST else "Upload it as the autograder."
    )
    notes = (opened if to is Platform.PYTEST else for_gradescope(opened)).notes
    typer.echo("\n".join([printable(f"Wrote {out}. {use}"), *notes]))
