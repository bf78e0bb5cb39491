"""Right and wrong kernels in low precision, beside a fixed allclose. Without a GPU, Triton's need its interpreter."""

import argparse
import runpy
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.solutions import ROOT, Solution, corpus, records, write_files
from foldspec.authoring import registry
from foldspec.definition.tensors import arguments
from foldspec.definition.torch_private import tree_leaves, tree_map_only
from foldspec.judging.reference_service import function_in

_EXERCISES = {"head": "masked_lm_head_loss"} | {x.stem: str(x) for x in (ROOT / "examples" / "kernels").glob("*.py")}
# KernelBench draws so many inputs, uniform in [0, 1), at one round shape, and compares the results of forward.
_DRAWS, _TOLERANCE = 5, 1e-2
_SIZES = {"B": 2, "H": 4, "N": 256, "M": 256, "D": 64, "L": 512, "C": 256, "V": 1024, "ellipsis": 1024}


def _uniform_arguments(exercise: str, dtype: torch.dtype) -> dict[str, Any]:
    signature, tensors = registry.spec(exercise).signature, {}
    for field in signature.inputs:
        values = torch.rand(field.shape(_SIZES))
        tensors[field.name] = {"float": values.to(dtype), "int": (values * _SIZES["V"]).long(), "bool": values < 0.9}[
            field.kind
        ]
    return arguments(tensors, signature, {})


def _by_allclose(exercise: str, path: Path, dtype: torch.dtype) -> str:
    whole = registry.exercise(exercise)
    reference = function_in(whole.oracle.reference, whole.name, whole.file)
    torch.manual_seed(0)
    for given in (_uniform_arguments(exercise, dtype) for _ in range(_DRAWS)):
        right = reference(**tree_map_only(torch.Tensor, lambda x: x.float() if x.is_floating_point() else x, given))
        try:
            own = runpy.run_path(str(path))[whole.name](**given)
        except Exception:
            return "fail"
        if not torch.allclose(tree_leaves(own)[-1].float(), tree_leaves(right)[-1], _TOLERANCE, _TOLERANCE):
            return "fail"
    return "pass"


def _row(method: str, solutions: list[Solution], verdicts: Mapping[str, str]) -> None:
    failed = [each for each in solutions if verdicts[each.name] not in ("pass", "incomplete")]
    kinds = Counter(each.kind for each in solutions)
    counts = ", ".join(f"{sum(x.kind == kind for x in failed)} of {count} {kind}" for kind, count in kinds.items())
    odd = [f"{x.name} {verdicts[x.name]}" for x in solutions if (x in failed) == (x.kind == "right")]
    print(f"  {method}: failed {counts}; {', '.join(odd) or 'no slip'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(_EXERCISES))
    parser.add_argument("--written-in", choices=["torch", "triton"], default="torch")
    parser.add_argument("--dtypes", nargs="+", default=["bfloat16", "bfloat16,float32"], help="one run for each")
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for task in given.tasks:
        solutions = [x for x in corpus("kernels") if x.batch == task and x.name.startswith(given.written_in)]
        options = ["--exercise", _EXERCISES[task], "--seed", given.seed, *["--only", "loss"] * (task == "head")]
        options += ["--device", "cuda", "--no-sandbox"] * given.cuda
        print(task)
        with tempfile.TemporaryDirectory() as folder:
            paths = write_files({each.name: each.solution for each in solutions}, Path(folder))
            if given.written_in == "torch":
                _row("allclose", solutions, {x.stem: _by_allclose(_EXERCISES[task], x, torch.bfloat16) for x in paths})
            for dtypes in given.dtypes:
                seconds, found = records("fuzz", *options, "--dtype", dtypes, *paths, cwd=Path(folder))
                _row(f"{dtypes}, {seconds:.0f} s", solutions, {name: each["verdict"] for name, each in found.items()})
                for name, record in sorted(found.items()):
                    said = " ".join([*record["observations"], *(each["message"] for each in record["failures"])])
                    for cause in (x for x in ("overflow", "TF32", "accumulated", "truncation") if x in said):
                        print(f"    {name}: {cause}")


if __name__ == "__main__":
    main()
