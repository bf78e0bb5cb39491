"""The model-written solutions that the benchmarks judge."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldspec.authoring import registry

ROOT = Path(__file__).resolve().parent.parent
FOLDSPEC = (sys.executable, "-m", "foldspec")
EXAMPLES = sorted(each.stem for each in (ROOT / "examples" / "exercises").glob("*.py"))
# Written after the cases and the catalogue were, and without sight of them.
LAST_BATCH = "w"


@dataclass(frozen=True)
class Solution:
    """`kind` is right, ordinary, double or subtle.

    `names`, where labelled, are the known mistakes that it would be true to name.
    """

    name: str
    batch: str
    kind: str
    solution: str
    mistake: str = ""
    names: Sequence[str] | None = None


def corpus(exercise: str) -> list[Solution]:
    path = ROOT / "benchmarks" / "corpus" / f"{registry.BUILT_IN.get(exercise, exercise)}.jsonl"
    return [Solution(**json.loads(line)) for line in path.read_text(encoding="utf-8").splitlines()]


def named(exercise: str) -> str:
    """As the command line takes it."""
    return exercise if exercise in registry.BUILT_IN else str(ROOT / "examples" / "exercises" / f"{exercise}.py")


def last_batch(exercise: str, *, right: bool) -> dict[str, str]:
    solutions = corpus(exercise)
    held_out = (each for each in solutions if each.batch == max(each.batch for each in solutions))
    return {each.name: each.solution for each in held_out if (each.kind == "right") == right}


def right_sources(exercise: str) -> dict[str, str]:
    written = {each.name: each.solution for each in corpus(exercise) if each.kind == "right"}
    return {**registry.exercise(named(exercise)).oracle.solutions, **written}


def write_files(sources: dict[str, str], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.py" for name in sources]
    for path, source in zip(paths, sources.values(), strict=True):
        path.write_text(source, encoding="utf-8")
    return paths


def run(*command: object, cwd: Path) -> tuple[float, str]:
    """Seconds and stdout. Status 1 is a verdict; anything higher is a fault."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{command[:5]} failed with status {done.returncode}: {done.stderr or done.stdout}")
    return time.perf_counter() - start, done.stdout


def records(*arguments: object, cwd: Path) -> tuple[float, dict[str, Any]]:
    """Seconds, and a foldspec command's records by file stem."""
    seconds, output = run(*FOLDSPEC, *arguments, "--json", cwd=cwd)
    return seconds, {Path(record["candidate"]).stem: record for record in map(json.loads, output.splitlines())}


def new_suite(exercise: str, folder: Path, *options: str) -> float:
    return run(*FOLDSPEC, "generate", named(exercise), "--out", folder, "--force", *options, cwd=folder.parent)[0]
