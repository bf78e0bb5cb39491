"""The model-written solutions that the benchmarks judge."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldspec import registry

ROOT = Path(__file__).resolve().parent.parent
FOLDSPEC = (sys.executable, "-m", "foldspec")
# Written after the cases and the catalogue were, and without sight of them.
LAST_BATCH = "k"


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
    stem = registry.EXERCISES[exercise]
    files = sorted((ROOT / "tests" / "solutions" / stem).glob("*.py"))
    lines = (ROOT / "benchmarks" / "corpus" / f"{stem}.jsonl").read_text(encoding="utf-8").splitlines()
    in_tests = [Solution(f"a_{path.stem}", "a", "right", path.read_text(encoding="utf-8")) for path in files]
    return in_tests + [Solution(**json.loads(line)) for line in lines]


def last_batch(exercise: str, *, right: bool) -> dict[str, str]:
    held_out = (each for each in corpus(exercise) if each.batch == LAST_BATCH)
    return {each.name: each.solution for each in held_out if (each.kind == "right") == right}


def right_sources(exercise: str) -> dict[str, str]:
    written = {each.name: each.solution for each in corpus(exercise) if each.kind == "right"}
    return registry.oracle(exercise).solutions | written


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
    return run(*FOLDSPEC, "generate", exercise, "--out", folder, "--force", *options, cwd=folder.parent)[0]
