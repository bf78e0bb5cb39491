"""The catalogue in examples/exercises/ on the last batch of its solutions, with the time of each command."""

import argparse
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median

import foldspec
from benchmarks.solutions import EXAMPLES, Solution, corpus, named, new_suite, records, write_files

_WAYS = ("fuzz", "time", "suite")


def _outcome(solutions: list[Solution], verdicts: Mapping[str, str]) -> str:
    right, wrong = ([x.name for x in solutions if (x.kind == "right") == is_right] for is_right in (True, False))
    passed, caught = sum(verdicts[x] == "pass" for x in right), sum(verdicts[x] in ("fail", "invalid") for x in wrong)
    odd = [f"{x} {verdicts[x]}" for x in right if verdicts[x] != "pass"]
    odd += [f"{x} {verdicts[x]}" for x in wrong if verdicts[x] not in ("fail", "invalid")]
    return f"{passed} of {len(right)} right pass, {caught} of {len(wrong)} wrong caught; {', '.join(odd) or 'no slip'}"


def _by_fuzz(exercise: str, solutions: list[Solution], paths: list[Path], jobs: int) -> None:
    found = records("fuzz", "--exercise", named(exercise), "--jobs", jobs, *paths, cwd=paths[0].parent)[1]
    verdicts = {name: record["verdict"] for name, record in found.items()}
    print(f"{exercise}, fuzz: {_outcome(solutions, verdicts)}", flush=True)


def _time_fuzz(exercise: str, solutions: list[Solution], paths: list[Path]) -> None:
    first = next(path for each, path in zip(solutions, paths, strict=True) if each.kind == "right")
    seconds, found = records("fuzz", "--exercise", named(exercise), first, cwd=first.parent)
    print(f"{exercise}, fuzz of a right one in {seconds:.0f} s: {found[first.stem]['verdict']}", flush=True)


def _by_suite(exercise: str, solutions: list[Solution], paths: list[Path], suite: Path) -> None:
    seconds, verdicts, times = new_suite(exercise, suite), {}, {}
    with foldspec.Grader(suite) as grader:
        for path in paths:
            start = time.perf_counter()
            verdicts[path.stem], times[path.stem] = grader.submit(path).verdict, time.perf_counter() - start
    submit = median(times[each.name] for each in solutions if each.kind == "right")
    print(
        f"{exercise}, generate in {seconds:.0f} s, submit in {submit:.1f} s: {_outcome(solutions, verdicts)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=EXAMPLES)
    parser.add_argument("--by", nargs="+", choices=_WAYS, default=_WAYS)
    parser.add_argument("--keep", type=Path, metavar="SUITES", help="a folder in which to keep the suites")
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    for exercise in given.exercises:
        everything = corpus(exercise)
        solutions = [each for each in everything if each.batch == max(each.batch for each in everything)]
        with tempfile.TemporaryDirectory() as folder:
            paths = write_files({each.name: each.solution for each in solutions}, Path(folder, "solutions"))
            if "fuzz" in given.by:
                _by_fuzz(exercise, solutions, paths, given.jobs)
            if "time" in given.by:
                _time_fuzz(exercise, solutions, paths)
            if "suite" in given.by:
                _by_suite(exercise, solutions, paths, Path(given.keep or folder, exercise).resolve())


if __name__ == "__main__":
    main()
