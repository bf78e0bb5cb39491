"""The exercises of examples/exercises/ on the last batch of their solutions. Arguments name some of them."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.solutions import EXAMPLES, corpus, named, new_suite, records, write_files
from foldspec.suites.auditing import audit_record, summary
from foldspec.suites.storage import read_suite


def main() -> None:
    for exercise in sys.argv[1:] or EXAMPLES:
        everything = corpus(exercise)
        solutions = [each for each in everything if each.batch == max(each.batch for each in everything)]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            paths = write_files({each.name: each.solution for each in solutions}, work / "solutions")
            seconds = new_suite(exercise, work / "suite")
            print(f"generate, {seconds:.0f} s: {summary(audit_record(read_suite(work / 'suite')))}")
            for command in (("fuzz", "--exercise", named(exercise)), ("grade", "suite")):
                seconds, found = records(*command, *paths, cwd=work)
                failed = [each for each in solutions if found[each.name]["verdict"] != "pass"]
                misjudged = [each.name for each in solutions if (each in failed) == (each.kind == "right")]
                kinds, caught = Counter(each.kind for each in solutions), Counter(each.kind for each in failed)
                counts = ", ".join(f"{caught[kind]} of {count} {kind}" for kind, count in kinds.items())
                print(f"  {command[0]}, {seconds:.0f} s: failed {counts}; misjudged: {misjudged}", flush=True)


if __name__ == "__main__":
    main()
