"""The memory of one Grader over a hundred suites: copies of those that `benchmarks.own_exercises --keep` leaves."""

import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import foldspec
from benchmarks.memory import peak_megabytes
from benchmarks.solutions import ROOT, last_batch

_SUITES = 100


def _serve(folder: Path) -> None:
    def verdict(suite: Path) -> str:
        right = next(iter(last_batch(suite.name.partition("-")[0], right=True).values()))
        return grader.submit(right, exercise=suite.name).verdict

    with foldspec.Grader(folder) as grader, ThreadPoolExecutor(2) as pool:
        suites = sorted(folder.iterdir(), key=lambda each: int(each.name.partition("-")[2]))
        print(dict(Counter(pool.map(verdict, suites))), file=sys.stderr)


def main() -> None:
    if sys.argv[2:] == ["--serve"]:
        return _serve(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        for number, suite in enumerate(islice(cycle(sorted(Path(sys.argv[1]).iterdir())), _SUITES)):
            shutil.copytree(suite, Path(folder, f"{suite.name}-{number}"))
        seconds, megabytes = peak_megabytes(sys.executable, "-m", "benchmarks.catalogue", folder, "--serve", cwd=ROOT)
    print(f"{_SUITES} suites, a right solution each: {seconds:.0f} s, at most {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
