"""Five ways of checking, on the same solutions; and how often the mistake is named. Arguments name batches."""

import multiprocessing
import os
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks import handrolled
from benchmarks.solutions import LAST_BATCH, Solution, corpus, new_suite, records, write_files
from foldspec.authoring import registry


def _worked_example(exercise: str, candidate: handrolled.Function) -> None:
    case = next(iter(registry.spec(exercise).examples.values()))
    torch.testing.assert_close(candidate(**case.arguments()), handrolled.reference(exercise)(**case.arguments()))


_BY_HAND: dict[str, Callable[[str, handrolled.Function], None]] = {
    "worked example": _worked_example,
    "five random inputs": handrolled.five_random_inputs,
    "baseline": partial(handrolled.property_test, shrink=False),
}


def _passes(method: str, exercise: str, path: Path) -> bool:
    torch.set_num_threads(1)
    torch.seed()
    try:
        _BY_HAND[method](exercise, runpy.run_path(str(path))[exercise])
    except Exception:
        return False
    return True


def _row(method: str, solutions: list[Solution], passed: dict[str, bool], seconds: float) -> None:
    wrong, right = (
        [passed[each.name] for each in solutions if (each.kind == "right") == is_right] for is_right in (False, True)
    )
    counts = f"caught {wrong.count(False)}/{len(wrong)}, right failed {right.count(False)}/{len(right)}"
    print(f"  {method}: {counts}, {seconds:.1f} s")


def _naming(solutions: list[Solution], found: dict[str, Any]) -> None:
    wrong, names = [each for each in solutions if each.names is not None], {}
    for each in wrong:
        diagnosis = found[each.name]["diagnosis"]
        names[each.name] = [part["mistake"] for part in (diagnosis, *diagnosis["also"])] if diagnosis else []
    misnamed = {each.name: names[each.name] for each in wrong if set(names[each.name]) - set(each.names or ())}
    named = [each for each in wrong if names[each.name] and each.name not in misnamed]
    tally = {kind: [each in named for each in wrong if each.kind == kind] for kind in ("ordinary", "double", "subtle")}
    both = sum(len(names[each.name]) == 2 for each in named if each.kind == "double")
    counts = ", ".join(f"{kind} {sum(hits)}/{len(hits)}" for kind, hits in tally.items())
    print(f"    named: {counts} (both halves of {both} doubles); misnamed: {misnamed or 0}")


def main() -> None:
    for exercise in registry.BUILT_IN:
        print(exercise)
        solutions = [each for each in corpus(exercise) if each.batch in (sys.argv[1:] or [LAST_BATCH])]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            os.chdir(work)
            paths = write_files({each.name: each.solution for each in solutions}, work / "solutions")
            for method in _BY_HAND:
                start = time.perf_counter()
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    passes = pool.map(partial(_passes, method, exercise), paths, chunksize=1)
                _row(
                    method,
                    solutions,
                    dict(zip((path.stem for path in paths), passes, strict=True)),
                    time.perf_counter() - start,
                )
            new_suite(exercise, work / "suite")
            for command in (("fuzz",), ("grade", "suite")):
                seconds, found = records(*command, *paths, "--jobs", 2, cwd=work)
                _row(" ".join(command), solutions, {name: found[name]["verdict"] == "pass" for name in found}, seconds)
                _naming(solutions, found)
            os.chdir(work.parent)


if __name__ == "__main__":
    main()
