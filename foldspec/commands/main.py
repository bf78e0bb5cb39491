"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from foldspec import __version__
from foldspec.commands import audit, explain, export, fuzz, generate, grade, new
from foldspec.runner.sandbox.processes import ONE_THREAD
from foldspec.support.errors import FoldspecError

app = typer.Typer(
    help="Check, grade and explain PyTorch solutions against exact oracles.",
    epilog="Exit status: 0 all passed, 1 some candidate did not, 2 a fault of usage, set-up or the checker.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (fuzz.fuzz, new.new, generate.generate, audit.audit, grade.grade, export.export, explain.explain):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foldspec {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # The arrays are small, and a suite's bytes must not depend on how many threads summed them.
    os.environ.update(ONE_THREAD)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="foldspec")
    except FoldspecError as error:
        _fail(str(error))
    except Exception as error:
        if os.environ.get("FOLDSPEC_DEBUG"):
            raise
        _fail(f"the checker failed with {error!r}. Set FOLDSPEC_DEBUG=1 to see where.")


def _fail(message: str) -> NoReturn:
    from foldspec.support.formatting import printable

    print("foldspec:", "\n  ".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)
