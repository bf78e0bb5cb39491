"""Time and memory of grade as a samples.jsonl grows."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.memory import peak_megabytes
from benchmarks.solutions import FOLDSPEC, corpus, new_suite
from foldspec.authoring import registry


def main() -> None:
    for exercise in sys.argv[1:] or registry.BUILT_IN:
        right = registry.exercise(exercise).oracle.reference
        wrong = [each.solution for each in corpus(exercise) if each.kind == "ordinary"][:10]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            new_suite(exercise, work / "suite")
            for size in (200, 2000):
                sources = (right if n % 20 else wrong[n // 20 % len(wrong)] for n in range(size))
                lines = (json.dumps({"task_id": exercise, "solution": source}) + "\n" for source in sources)
                (work / "samples.jsonl").write_text("".join(lines), encoding="utf-8")
                seconds, peak = peak_megabytes(*FOLDSPEC, "grade", "suite", "samples.jsonl", "--jobs", 2, cwd=work)
                print(f"{exercise}: {size} samples, one in 20 wrong: {seconds:.0f} s, {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
