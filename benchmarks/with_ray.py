"""The recipe of docs/serving.md for Ray, on a local one, beside a Grader in this process."""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import Any

import foldspec
from benchmarks.solutions import ROOT, corpus, new_suite

_EXERCISES, _COPIES = ("layer_norm", "rotary_embedding"), 10


def main() -> None:
    (recipe,) = re.findall(r"(?s)```python\n(import ray\n.*?)```", (ROOT / "docs" / "serving.md").read_text())
    samples = [(name, each.solution) for name in _EXERCISES for each in corpus(name)] * _COPIES
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("suites").mkdir()
        for name in _EXERCISES:
            new_suite(name, Path(folder, "suites", name), "--small")
        os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        import_module("ray").init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        names: dict[str, Any] = {}
        exec(recipe, names)
        names["rewards"](samples[:1])
        start = time.perf_counter()
        by_ray = names["rewards"](samples)
        print(f"in a Ray actor: {len(samples) / (time.perf_counter() - start):.1f} a second")
        with foldspec.Grader("suites", diagnosis=False) as grader, ThreadPoolExecutor(2) as pool:
            grader.submit(samples[0][1], exercise=samples[0][0])
            start = time.perf_counter()
            here = list(pool.map(lambda each: grader.submit(each[1], exercise=each[0], reply=True).score, samples))
            print(f"in this process: {len(samples) / (time.perf_counter() - start):.1f} a second")
    if by_ray != here:
        sys.exit("the scores differ")


if __name__ == "__main__":
    main()
