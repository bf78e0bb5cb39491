"""Whether reports change when every core is busy with other work."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.solutions import corpus, records, write_files
from foldspec.authoring import registry
from foldspec.support.parallel import cores


def main() -> None:
    chosen = {each.name: each.solution for name in registry.BUILT_IN for each in corpus(name)[::20]}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        command = ("fuzz", *write_files(chosen, work), "--seed", 1)
        idle_seconds, idle = records(*command, cwd=work)
        spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores())]
        try:
            busy_seconds, busy = records(*command, cwd=work)
        finally:
            for spinner in spinners:
                spinner.kill()
    changed = [name for name in idle if idle[name] != busy[name]]
    print(f"{len(idle)} reports in {idle_seconds:.0f} s idle and {busy_seconds:.0f} s busy; changed: {changed}")


if __name__ == "__main__":
    main()
