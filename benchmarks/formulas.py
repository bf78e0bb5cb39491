"""Each right form of an operation as the reference for the others, which must pass. Its wrong forms must fail."""

import argparse
import multiprocessing
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from foldspec.authoring import registry
from foldspec.definition.case import SMALL
from foldspec.definition.exercise import Exercise
from foldspec.generation.stages import StandardCases
from foldspec.judging.comparison import excess
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.expecting import trials_here
from foldspec.judging.reference_service import function_in
from foldspec.judging.trial import Trial
from foldspec.runner.local import LocalSession
from foldspec.support.errors import FoldspecError
from foldspec.support.parallel import cores

OPERATIONS: dict[str, Any] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_IMPORTS = """import torch
import torch._decomp.decompositions as D
import torch._refs as R
import torch._refs.nn.functional as RF
import torch.nn.functional as F
"""


class Result(NamedTuple):
    """`worst` is the largest error as a share of its tolerance, and `where` its result and case."""

    form: str
    is_right: bool
    passed: bool
    worst: float
    where: str


def function_text(name: str, form: str) -> str:
    operation, (*steps, result) = OPERATIONS[name], form.split("; ")
    options = [f"{option}={values[0]!r}" for option, values in operation.get("options", {}).items()]
    body = "".join(f"    {line}\n" for line in (*steps, f"return {result}"))
    return f"def {name}({', '.join([*operation['inputs'], *options])}):\n{body}"


def exercise_of(name: str, form: str, folder: Path) -> Exercise:
    operation = OPERATIONS[name]
    inputs = ", ".join(f"{key!r}: {field}" for key, field in operation["inputs"].items())
    decorator = f"@exercise({{{inputs}}}, {operation.get('options', {})})\n"
    condition = f"{name}.condition('It is valid.')({operation['condition']})\n" if "condition" in operation else ""
    path = folder / f"{name}_{operation['right'].index(form)}.py"
    path.write_text(f"{_IMPORTS}from foldspec import *\n{decorator}{function_text(name, form)}{condition}")
    return registry.exercise(path)


def trials_of(exercise: Exercise, seed: int, most_elements: int) -> Iterator[Trial]:
    cases = StandardCases(exercise, seed)
    small = cases.first + cases.small
    large = cases.large if most_elements > SMALL else []
    return trials_here(exercise, (case for case in small + large if case.elements <= most_elements))


def judged(exercise: Exercise, form: str, trials: list[Trial]) -> Result:
    function = function_in(_IMPORTS + function_text(exercise.name, form), exercise.name, None)
    is_right, errors = form not in OPERATIONS[exercise.name].get("wrong", ()), [(0.0, "")]

    def watch(attempt: Attempt) -> None:
        expected, case, results = attempt.trial.expected, attempt.trial.case, attempt.outcome.results
        where = f"{case.name}, {case.sizes_text}, {case.levels.get('float values', '')}"
        errors.extend((float("inf"), f"{x.message[:80]}, {where}") for x in attempt.outcome.problems)
        for name in expected.values.keys() & results.keys():
            errors.append((float(excess(expected, name, results[name]).max()), f"{name}, {where}"))

    examination = Examination(exercise.spec, LocalSession(function, exercise.spec.signature))
    examination.run("all", trials, keep_passes=False, watch=watch)
    return Result(form, is_right, not examination.failed, *max(errors))


def _against(job: tuple[str, str, list[int], int]) -> tuple[str, str, list[Result]]:
    name, reference, seeds, most_elements = job
    torch.set_num_threads(1)
    forms = [form for key in ("right", "solutions", "wrong") for form in OPERATIONS[name].get(key, ())]
    with tempfile.TemporaryDirectory() as folder:
        try:
            exercise, results = exercise_of(name, reference, Path(folder)), []
        except FoldspecError as error:
            return name, reference, [Result("any form", True, False, float("inf"), str(error))]
        for seed in seeds:
            trials = list(trials_of(exercise, seed, most_elements))
            results += [judged(exercise, form, trials) for form in forms if form != reference]
    return name, reference, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=list(OPERATIONS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--elements", type=int, default=2**28, help="leave out larger cases")
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()
    jobs = [(x, form, given.seeds, given.elements) for x in given.operations for form in OPERATIONS[x]["right"]]
    counts, worst = Counter[tuple[bool, bool]](), (0.0, "")
    with multiprocessing.get_context("fork").Pool(given.jobs) as pool:
        for name, reference, results in pool.imap_unordered(_against, jobs):
            for each in results:
                counts[each.is_right, each.passed] += 1
                text = f"{name}: {each.form} against {reference} ({each.where})"
                worst = max(worst, (each.worst, text)) if each.is_right and each.passed else worst
                if each.passed != each.is_right or (each.is_right and each.worst > 0.5):
                    verdict = "passed" if each.passed else "REJECTED"
                    print(f"{verdict if each.is_right else 'MISSED'} at {each.worst:.3g}: {text}", flush=True)
    print(f"{len(given.operations)} operations, {len(jobs)} references, seeds {given.seeds}")
    print(f"right forms: {counts[True, True]} runs passed, {counts[True, False]} were rejected")
    print(f"wrong forms: {counts[False, False]} runs were caught, {counts[False, True]} passed")
    print(f"worst error of a right form that passed: {worst[0]:.2f} of its tolerance, {worst[1]}")


if __name__ == "__main__":
    main()
