"""A long-lived Grader: the time of a warm `run` beside the baseline, and memory over many calls."""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

import foldspec
from benchmarks.solutions import corpus, new_suite, write_files
from benchmarks.speed import baseline_seconds
from foldspec.authoring import registry

_SUBMIT_EVERY = 100


def _megabytes() -> float:
    own = psutil.Process()
    return float(sum(each.memory_info().rss for each in (own, *own.children(recursive=True))) / 2**20)


def main() -> None:
    calls = int(sys.argv[1]) if sys.argv[1:] else 5000
    for exercise in sys.argv[2:] or registry.BUILT_IN:
        right = registry.exercise(exercise).oracle.reference
        # torch.func loads torch's compiler, which takes such a solution over a second in every new process.
        ordinary = (each.solution for each in corpus(exercise) if each.kind == "ordinary")
        wrong = [source for source in ordinary if "torch.func" not in source][:10]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            os.environ |= {"EXERCISE": exercise, "CANDIDATE": str(write_files({"reference": right}, work)[0])}
            new_suite(exercise, work / "suite", "--small")
            baseline, times, memory = baseline_seconds(work), dict[str, list[float]](), []
            with foldspec.Grader(work / "suite") as grader:
                for number in range(calls):
                    # Each source is new, as on a site, and every other one is wrong.
                    source = f"{wrong[number // 2 % len(wrong)] if number % 2 else right}\n# {number}"
                    started = time.perf_counter()
                    verdict = grader.run(source).verdict
                    times.setdefault(verdict, []).append(time.perf_counter() - started)
                    if number % _SUBMIT_EVERY in (0, 1):
                        grader.submit(source)
                    if (number + 1) % (calls // 5) == 0:
                        memory.append(f"{_megabytes():.0f}")
        shares = (
            f"{name} {1000 * median(each):.0f} ms = 1/{baseline / median(each):.0f}" for name, each in times.items()
        )
        print(
            f"{exercise}: baseline {baseline:.1f} s; run, {', '.join(shares)}; MB after each fifth: {' '.join(memory)}"
        )


if __name__ == "__main__":
    main()
