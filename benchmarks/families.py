"""Which families of standard cases catch each subtle solution of the corpus, and what each family costs.

A family earns its place by the solutions that no other catches. The cheapest families are tried first.
"""

import argparse
import json
import multiprocessing
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, cast

import torch

from benchmarks.solutions import EXAMPLES, corpus, named
from foldspec.authoring import registry
from foldspec.definition.case import Case
from foldspec.definition.exercise import Exercise
from foldspec.generation.stages import StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import largest_excess
from foldspec.judging.reference_service import function_in
from foldspec.judging.trial import Trial
from foldspec.judging.workers import Workers
from foldspec.runner.local import LocalSession
from foldspec.runner.protocol import Kind
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.suites.entries import sketched
from foldspec.support.parallel import cores

# A solution that is still running after so many seconds keeps the catches that it has.
_PATIENCE = 30
# In elements. No further family is tried after the catch of such a one.
_EXPENSIVE = 10**7

Families = dict[str, list[Trial]]
# The names of the cases that catch a solution, for each family that was tried.
Catches = dict[str, list[str]]


def _families(exercise: Exercise, seed: int) -> tuple[Families, dict[str, float]]:
    """With the seconds that each one's answers took."""
    cases, grouped = StandardCases(exercise, seed), defaultdict[str, list[Case]](list)
    for case in cases.examples + cases.first + cases.small + cases.large + cases.long:
        grouped[case.kind or "examples"].append(case)
    families, seconds = {}, {}
    with Launcher(Policy(confined=False)) as launcher, Workers(launcher) as workers:
        for family, each in grouped.items():
            started = time.perf_counter()
            families[family] = [sketched(x, seed) for x in Answers(workers, exercise).trials(each, keep=False)]
            seconds[family] = time.perf_counter() - started
    return families, seconds


def _catching(exercise: Exercise, source: str, trials: list[Trial]) -> list[str]:
    """The solution is loaded anew, so that no family profits from the state that another has left."""
    session = LocalSession(function_in.__wrapped__(source, exercise.name, None), exercise.spec.signature)
    outcomes = ((trial, session.call(trial.request)) for trial in trials)
    failed = (x for x, outcome in outcomes if largest_excess(x, outcome) and not outcome.had(Kind.OUT_OF_MEMORY))
    return [trial.case.name for trial in islice(failed, 2)]


def _try(exercise: Exercise, source: str, families: Families, enough: int, parent: Connection) -> None:
    signal.alarm(_PATIENCE)
    for family, trials in families.items():
        parent.send((family, found := _catching(exercise, source, trials)))
        if not (enough := enough - bool(found)) or (found and sum(x.case.elements for x in trials) > _EXPENSIVE):
            break


def _tried(
    exercise: Exercise, sources: dict[str, str], families: Families, enough: int, jobs: int
) -> Iterator[tuple[str, Catches]]:
    """Each in a process of its own, which it may crash."""
    waiting, running = list(sources)[::-1], dict[Any, tuple[str, Catches]]()
    while waiting or running:
        while waiting and len(running) < jobs:
            name, (ours, theirs) = waiting.pop(), multiprocessing.Pipe(duplex=False)
            work = exercise, sources[name], families, enough, theirs
            multiprocessing.get_context("fork").Process(target=_try, args=work).start()
            theirs.close()
            running[ours] = name, {}
        for pipe in cast(list[Connection], wait(list(running))):
            with suppress(EOFError):
                running[pipe][1].update([pipe.recv()])
                continue
            yield running.pop(pipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=[*registry.BUILT_IN, *EXAMPLES])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prefix", nargs="*", default=[""], help="only the solutions whose names begin so")
    parser.add_argument("--enough", type=int, default=2, help="leave a solution once so many families catch it")
    parser.add_argument("--jobs", type=int, default=cores())
    parser.add_argument("--out", type=Path, help="a file to which every catch is added, as JSON lines")
    given = parser.parse_args()
    torch.set_num_threads(1)
    for name in given.exercises:
        exercise = registry.exercise(named(name))
        families, to_make = _families(exercise, given.seed)
        to_judge = {}
        for family in [*families, *families]:
            started = time.process_time()
            _catching(exercise, exercise.oracle.reference, families[family])
            to_judge[family] = time.process_time() - started
        families = dict(sorted(families.items(), key=lambda each: to_judge[each[0]]))
        subtle = {x.name: x.solution for x in corpus(name) if x.kind == "subtle"}
        sources = {x: source for x, source in subtle.items() if x.startswith(tuple(given.prefix))}
        alone, passed = Counter[str](), []
        for solution, catches in _tried(exercise, sources, families, given.enough, given.jobs):
            catchers = [family for family, found in catches.items() if found]
            alone.update(catchers if len(catchers) == 1 else [])
            passed += [] if catchers else [solution]
            if given.out:
                with given.out.open("a", encoding="utf-8") as file:
                    print(json.dumps({"exercise": name, "solution": solution, "catches": catches}), file=file)
        print(f"{name}: {len(sources) - len(passed)} of {len(sources)} caught; passed: {' '.join(sorted(passed))}")
        print(f"  {'family':24} cases  s to make  s to judge  own catches")
        for x in families:
            print(f"  {x:24} {len(families[x]):5}  {to_make[x]:9.2f}  {to_judge[x]:10.3f}  {alone[x]:11}", flush=True)


if __name__ == "__main__":
    main()
