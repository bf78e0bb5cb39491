"""Six ways of checking, on the same solutions. Arguments name batches."""

import multiprocessing
import runpy
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import torch

from benchmarks import handrolled
from benchmarks.solutions import LAST_BATCH, ROOT, Solution, corpus, new_suite, records, write_files
from foldspec.authoring import registry


def _worked_example(exercise: str, candidate: handrolled.Function) -> None:
    case = next(iter(registry.spec(exercise).examples.values()))
    torch.testing.assert_close(candidate(**case.arguments()), handrolled.reference(exercise)(**case.arguments()))


_BY_HAND: dict[str, Callable[[str, handrolled.Function], None]] = {
    "worked example": _worked_example,
    "five random inputs": handrolled.five_random_inputs,
    "baseline": partial(handrolled.property_test, shrink=False),
}


def _verdict(method: str, exercise: str, path: Path) -> tuple[str, str]:
    torch.set_num_threads(1)
    torch.seed()
    try:
        _BY_HAND[method](exercise, runpy.run_path(str(path))[exercise])
    except Exception:
        return path.stem, "fail"
    return path.stem, "pass"


def _row(method: str, solutions: list[Solution], verdicts: dict[str, str], seconds: float) -> None:
    stopped = Counter(each.kind for each in solutions if verdicts[each.name] not in ("pass", "incomplete"))
    counts = ", ".join(
        f"{stopped[kind]} of {count} {kind}" for kind, count in Counter(x.kind for x in solutions).items()
    )
    incomplete = [name for name, verdict in verdicts.items() if verdict == "incomplete"]
    print(f"  {method}: failed {counts}; incomplete: {' '.join(incomplete) or 'none'}; {seconds:.0f} s", flush=True)


def main() -> None:
    for exercise, package in registry.BUILT_IN.items():
        print(exercise)
        solutions = [each for each in corpus(exercise) if each.batch in (sys.argv[1:] or [LAST_BATCH])]
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            work = Path(folder)
            paths = write_files({each.name: each.solution for each in solutions}, work / "solutions")
            for method in _BY_HAND:
                start = time.perf_counter()
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    verdicts = dict(pool.map(partial(_verdict, method, exercise), paths, chunksize=1))
                _row(method, solutions, verdicts, time.perf_counter() - start)
            new_suite(exercise, work / "suite")
            commands = {
                "fuzz": ("fuzz",),
                "a suite": ("grade", "suite", "--no-diagnosis"),
                "fuzz, plain declaration": ("fuzz", "--exercise", ROOT / "benchmarks" / "plain" / f"{package}.py"),
            }
            for method, command in commands.items():
                seconds, found = records(*command, *paths, cwd=work)
                _row(method, solutions, {name: record["verdict"] for name, record in found.items()}, seconds)


if __name__ == "__main__":
    main()
