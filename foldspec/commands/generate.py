"""foldspec generate"""

import re
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from foldspec.commands import options
from foldspec.commands.output import Output
from foldspec.support.errors import FoldspecError


def generate(
    exercise: Annotated[
        str,
        typer.Argument(metavar="EXERCISE", help="A built-in function's name, an exercise's file, or a folder of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="SUITE", help="The folder to make. Keep it private.")],
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Whoever guesses it can remake the suite. [default: fresh, 128 bits]"),
    ] = None,
    small: Annotated[bool, typer.Option("--small", help="Leave the large cases out, for bulk work.")] = False,
    case: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Add a JSON case, named after its file. May be repeated.")
    ] = None,
    public: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Make only these examples and cases public. May be repeated."),
    ] = None,
    points: Annotated[
        list[str] | None, typer.Option(metavar="CLAUSE=N", help="Weight a clause. May be repeated.")
    ] = None,
    dtypes: options.Dtypes = None,
    only: options.Only = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu, or simulated.")] = "cpu",
    layout: options.Layout = None,
    memory: options.Memory = "2GB",
    force: options.Force = False,
) -> None:
    """Make hidden test fixtures of measured strength."""
    from foldspec.authoring.registry import BUILT_IN
    from foldspec.definition.memory import Memory
    from foldspec.definition.scope import Scope
    from foldspec.definition.signature import CUDA
    from foldspec.runner.sandbox.launcher import Launcher
    from foldspec.runner.sandbox.policy import Policy
    from foldspec.suites import auditing, storage
    from foldspec.support import files

    weights, budget = _points(points or []), Memory.parse(memory)
    if (scope := Scope.parse(dtypes or [], only or [], device)).device == CUDA:
        raise FoldspecError("a suite is made without a GPU; give --device cuda to `grade`")
    if Path(exercise).is_dir() and exercise not in BUILT_IN:
        if case or public or points or layout or only:
            raise FoldspecError(
                "--case, --public, --points, --only and --layout are for one exercise, not for a folder"
            )
        with Launcher(Policy(confined=False)) as launcher:
            from foldspec.commands.catalogue import generate_all
            from foldspec.suites.making import SEEDS, SuiteOptions

            generate_all(
                launcher, Path(exercise), out, scope, SuiteOptions(small), seed and seed % SEEDS, budget, force
            )
    files.require_free(out, force=force, contents=storage.CONTENTS)
    with Launcher(Policy(confined=False)) as launcher, Output("Trying the mistakes"):
        from foldspec.authoring import registry
        from foldspec.definition.case_file import read_cases
        from foldspec.judging.answers import Answers
        from foldspec.judging.workers import Workers
        from foldspec.suites.making import SEEDS, SuiteOptions, write_suite

        chosen, own = scope.exercise(registry.exercise(exercise)), []
        for path in case or []:
            *earlier, last = read_cases(options.case_file(path), [chosen.spec])
            own += [
                replace(each, name=f"{_name_of(path)}-after-{number}") for number, each in enumerate(earlier, start=1)
            ]
            own.append(replace(last, name=_name_of(path)))
        by_path = (
            {str(path): _name_of(path) for path in case or []}
            | {x.name: _name_of(x) for x in case or []}
            | {x.stem: _name_of(x) for x in case or []}
        )
        shown = [
            by_path.get(name, name)
            for given in public or []
            for name in ([given] if given in by_path else re.findall(r"[^,\s]+", given))
        ]
        with Workers(launcher, budget) as workers:
            seed = secrets.randbelow(SEEDS) if seed is None else seed % SEEDS
            write_suite(
                Answers(workers, chosen), seed, out, SuiteOptions(small, own, shown, layout or [], weights), force=force
            )
    typer.echo(auditing.summary(auditing.audit_record(storage.read_suite(out))))


def _name_of(case_file: Path) -> str:
    return re.sub(r"[^\w-]+", "-", case_file.stem)


def _points(given: list[str]) -> dict[str, float]:
    found = {}
    for part in (each.strip() for text in given for each in text.split(",") if each.strip()):
        if not (match := re.fullmatch(r"([\w-]+)\s*=\s*([0-9]{1,6}(?:\.[0-9]+)?)", part)):
            raise FoldspecError(f"points: write a clause and a number, as in gradients=5; not {part!r}")
        found[match[1]] = float(match[2])
    return found
