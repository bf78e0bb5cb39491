"""Times of fuzz, grade and the quick commands, beside the hand-rolled baseline. The argument counts the repeats."""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks import handrolled
from benchmarks.memory import peak_megabytes
from benchmarks.solutions import FOLDSPEC, LAST_BATCH, ROOT, corpus, last_batch, new_suite, records, run, write_files
from foldspec.authoring import registry

_REPEATS = int(sys.argv[1]) if sys.argv[1:] else 3
# By the options of the suite. Either number makes start-up a few percent of the time.
_COPIES = {(): 40, ("--small",): 200}
_BASELINE = (
    sys.executable,
    "-m",
    "pytest",
    "-q",
    "-p",
    "no:cacheprovider",
    "--noconftest",
    ROOT / "benchmarks/handrolled.py",
)


def _median(*command: object, cwd: Path) -> float:
    return median(run(*command, cwd=cwd)[0] for _ in range(_REPEATS))


def baseline_seconds(work: Path) -> float:
    seconds, output = run(*_BASELINE, cwd=work)
    if "1 passed" not in output:
        sys.exit(f"the baseline did not pass the reference: {output}")
    return seconds


def _fuzz_times(exercise: str, work: Path) -> None:
    right = work / "reference.py"
    # By turns, since a shared machine's speed drifts.
    turns = [(baseline_seconds(work), run(*FOLDSPEC, "fuzz", right, cwd=work)[0]) for _ in range(_REPEATS)]
    baseline, passing = map(median, zip(*turns, strict=True))
    wrong = {
        each.name: each.solution for each in corpus(exercise) if (each.batch, each.kind) == (LAST_BATCH, "ordinary")
    }
    failing = [run(*FOLDSPEC, "fuzz", path, cwd=work)[0] for path in write_files(wrong, work / "wrong")[::3]]
    styles = write_files(last_batch(exercise, right=True), work / "right")[: _REPEATS + 1]
    seconds, megabytes = zip(*(peak_megabytes(*FOLDSPEC, "fuzz", path, cwd=work) for path in styles), strict=True)
    others = [each / baseline for each in seconds]
    print(f"  baseline {baseline:.2f} s")
    print(f"  fuzz, right solution {passing:.2f} s = {passing / baseline:.2f} x baseline")
    print(f"  fuzz, {len(others)} other right ones: median {median(others):.2f} x, slowest {max(others):.2f} x")
    ratios = [each / baseline for each in failing]
    print(
        f"  fuzz, {len(ratios)} ordinary mistakes: median {median(ratios):.2f} x baseline, slowest {max(ratios):.2f} x"
    )
    print(f"  fuzz, peak memory {peak_megabytes(*FOLDSPEC, 'fuzz', right, cwd=work)[1]:.0f} MB")
    print(f"  fuzz, peak memory on the other right ones {max(megabytes):.0f} MB")


def _baselines_a_second(work: Path) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: baseline_seconds(work), range(2)))
    return 2 / (time.perf_counter() - start)


def _own_seconds(suite: Path) -> float:
    """The reference's own CPU time for one forward and one backward pass of each case: what no judge can save."""
    import torch

    from foldspec.definition import tensors
    from foldspec.suites.storage import read_suite

    torch.set_num_threads(1)
    opened, total = read_suite(suite), 0.0
    reference = handrolled.reference(opened.spec.name)
    for case in (trial.case for trial in opened.trials):
        arguments = case.arguments()
        cotangents = {name: tensors.tensor_of(each) for name, each in case.cotangents.items()}
        times = []
        # The lesser of two, since the first pays for new memory.
        for _ in range(2):
            start = time.thread_time()
            with torch.set_grad_enabled(bool(cotangents)):
                tensors.backward(reference(**arguments), cotangents)
            times.append(time.thread_time() - start)
        total += min(times)
    return total


def _grade_times(exercise: str, work: Path) -> None:
    for options, copies in _COPIES.items():
        write_files({f"s{n}": registry.exercise(exercise).oracle.reference for n in range(copies)}, work / "class")
        print(f"  {' '.join(['generate', *options])} {new_suite(exercise, work / 'suite', *options):.0f} s")
        before = _baselines_a_second(work)
        seconds, graded = records("grade", "suite", "class", "--jobs", 2, cwd=work)
        rate = sum(record["verdict"] == "pass" for record in graded.values()) / seconds
        # On both sides, since a shared machine's speed drifts.
        baseline = (before + _baselines_a_second(work)) / 2
        print(f"    grade, {copies} copies: {rate:.1f} a second = {rate / baseline:.1f} x baseline two at a time")
        own = _own_seconds(work / "suite")
        print(f"    the reference's own calls: {own:.2f} s, which alone would allow {2 / own / baseline:.1f} x")


def main() -> None:
    for command in ((sys.executable, "-c", "import torch"), (*FOLDSPEC, "--help"), (*FOLDSPEC, "explain")):
        print(f"{command[-1]} {_median(*command, cwd=ROOT / 'docs'):.2f} s")
    for exercise in registry.BUILT_IN:
        print(exercise)
        with tempfile.TemporaryDirectory() as folder:
            (right,) = write_files({"reference": registry.exercise(exercise).oracle.reference}, Path(folder))
            os.environ |= {"EXERCISE": exercise, "CANDIDATE": str(right)}
            _fuzz_times(exercise, Path(folder))
            _grade_times(exercise, Path(folder))


if __name__ == "__main__":
    main()
