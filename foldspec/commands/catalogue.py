"""foldspec generate, for a folder of exercises"""

import secrets
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import typer

from foldspec.authoring import registry
from foldspec.authoring.loading import declarations_in
from foldspec.commands.output import Output
from foldspec.definition.declaration import Declaration
from foldspec.definition.memory import Memory
from foldspec.definition.scope import Scope
from foldspec.judging.answers import Answers
from foldspec.judging.workers import Workers
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.suites import catalogue, storage
from foldspec.suites.making import SEEDS, SuiteOptions, write_suite
from foldspec.support import files
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import counted, printable


def generate_all(
    launcher: Launcher,
    folder: Path,
    out: Path,
    scope: Scope,
    options: SuiteOptions,
    seed: int | None,
    memory: Memory,
    force: bool,
) -> None:
    if out.is_file() or (out / storage.MANIFEST).exists():
        raise FoldspecError(f"{out} is a file or one suite; a folder of exercises needs a folder for their suites")
    files.require_writable(out)
    found, homes, counts = catalogue.exercise_files(folder), dict[str, Path](), Counter[str]()

    def make(file: Path, declaration: Declaration) -> str:
        name, started = declaration.__name__, time.monotonic()
        # Some file systems tell no case apart.
        if homes.setdefault(name.lower(), file) != file:
            raise FoldspecError(f"{homes[name.lower()]} declares an exercise of that name too")
        made_from, earlier = catalogue.fingerprint(file, (scope, options, seed)), catalogue.made_from(out / name)
        if earlier == made_from and not force and _is_whole(out / name):
            return "unchanged"
        files.require_free(out / name, force=force or bool(earlier), contents=storage.CONTENTS)
        with Workers(launcher, memory) as workers:
            answers, own_seed = (
                Answers(workers, scope.exercise(registry.exercise(declaration))),
                secrets.randbelow(SEEDS) if seed is None else seed,
            )
            write_suite(
                answers, own_seed, out / name, replace(options, made_from=made_from), force=force or bool(earlier)
            )
        return f"made in {time.monotonic() - started:.0f} s"

    with Output("Making suites", len(found), has_other_outlets=True) as output:

        def say(what: object, outcome: str, cause: object = "") -> None:
            counts[outcome.split()[0]] += 1
            output.text("\n    ".join(map(printable, [f"{what}: {outcome}", *str(cause).splitlines()])))

        for file in found:
            try:
                declarations = declarations_in(file)
            except FoldspecError as error:
                say(file, "failed", error)
                declarations = {}
            for name, declaration in declarations.items():
                try:
                    say(name, make(file, declaration))
                except FoldspecError as error:
                    say(name, "failed" + " (its old suite stays)" * (out / name).exists(), error)
            output.advance()
        strays = [name for name in catalogue.suites_in(out) if name.lower() not in homes]
        left = f" No exercise was found for {', '.join(map(printable, strays))}, whose suites stay." if strays else ""
        failed = counts["failed"]
        output.text(
            f"\n{out}: {counted(counts['made'], 'suite')} made, {counts['unchanged']} unchanged, {failed} failed.{left}"
        )
    raise typer.Exit(2 if failed else 0)


def _is_whole(suite: Path) -> bool:
    try:
        storage.checked(suite)
    except FoldspecError:
        return False
    return True
