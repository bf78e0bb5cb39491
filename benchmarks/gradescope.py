"""Time and memory of the exported autograder, which runs on the first python3 of PATH."""

import json
import tempfile
import zipfile
from pathlib import Path

from benchmarks.memory import peak_megabytes
from benchmarks.solutions import FOLDSPEC, last_batch, new_suite, run, write_files
from foldspec.authoring import registry


def main() -> None:
    for exercise in registry.BUILT_IN:
        with tempfile.TemporaryDirectory() as folder:
            root, runs = Path(folder), []
            new_suite(exercise, root / "suite")
            run(*FOLDSPEC, "export", "suite", "--to", "gradescope", "--out", "autograder.zip", cwd=root)
            with zipfile.ZipFile(root / "autograder.zip") as archive:
                archive.extractall(root / "source")
            for source in last_batch(exercise, right=True).values():
                write_files({"solution": source}, root / "submission")
                seconds, peak = peak_megabytes("bash", "source/run_autograder", cwd=root, interval=0.01)
                tests = json.loads((root / "results" / "results.json").read_bytes())["tests"]
                runs.append((seconds, peak, sum(test["score"] for test in tests) == 10))
        times, peaks, full_marks = zip(*runs, strict=True)
        print(f"{exercise}: {sum(full_marks)}/{len(runs)} full marks; at most {max(times):.0f} s, {max(peaks):.0f} MB")


if __name__ == "__main__":
    main()
