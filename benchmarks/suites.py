"""Suites from fresh seeds, against every known mistake, every right solution and the last batch of wrong ones."""

import sys
import tempfile
from pathlib import Path

from benchmarks.solutions import LAST_BATCH, corpus, new_suite, records, write_files
from foldspec.authoring import registry
from foldspec.suites.auditing import audit_record, caught_twice
from foldspec.suites.storage import read_suite


def main() -> None:
    for exercise in registry.BUILT_IN:
        solutions = [each for each in corpus(exercise) if each.kind == "right" or each.batch == LAST_BATCH]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            write_files({each.name: each.solution for each in solutions}, work / "solutions")
            for _ in range(int(sys.argv[1]) if sys.argv[1:] else 10):
                seconds = new_suite(exercise, work / "suite")
                size = sum(path.stat().st_size for path in (work / "suite").iterdir())
                audit = audit_record(read_suite(work / "suite"))
                strength = f"missed {audit['missed']}, {caught_twice(audit)}/{len(audit['mistakes'])} caught twice"
                found = records("grade", "suite", "solutions", "--no-diagnosis", cwd=work)[1]
                misjudged = [
                    each.name for each in solutions if (found[each.name]["verdict"] == "pass") != (each.kind == "right")
                ]
                print(
                    f"{exercise}: {seconds:.0f} s, {size / 1e6:.1f} MB, {strength}, misjudged {misjudged}", flush=True
                )


if __name__ == "__main__":
    main()
