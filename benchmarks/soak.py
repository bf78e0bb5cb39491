"""Right solutions on fresh cases, and their worst error as a share of the tolerance.

By default each runs on all standard cases, in a process of its own. `--small` judges in one process for each seed.
"""

import argparse
import multiprocessing
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.solutions import EXAMPLES, named, right_sources
from foldspec.authoring import registry
from foldspec.definition.scope import Scope
from foldspec.generation.stages import StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.expecting import trials_here
from foldspec.judging.reference_service import function_in
from foldspec.judging.trial import Trial
from foldspec.judging.workers import Workers
from foldspec.runner.local import LocalSession
from foldspec.runner.protocol import Session
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import CPU_SECONDS, Policy
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from foldspec.support.parallel import as_finished, cores


class Run(NamedTuple):
    """`worst` holds, for each dtype, the largest share of a tolerance and where it was."""

    verdict: str
    worst: dict[str, tuple[float, str]]


def _run(name: str, session: Session, trials: list[Trial]) -> Run:
    worst = dict[str, tuple[float, str]]()

    def watch(attempt: Attempt) -> None:
        expected, case, results = attempt.trial.expected, attempt.trial.case, attempt.outcome.results
        for violation in attempt.violations[:1]:
            print(f"  REJECTED {name} on {case.name}, {dict(case.levels)}: {violation}", flush=True)
        if not attempt.violations and not attempt.shortage:
            # A large trial would keep its joined arrays, so a copy makes them.
            names, values, tolerances = (
                attempt.trial.joined if case.is_small else Trial(attempt.trial.spec, case, expected).joined
            )
            with np.errstate(all="ignore"):
                shares = np.abs(np.concatenate([[], *(results[x] for x in names)], axis=None) - values) / tolerances
            found = float(np.fmax.reduce(shares, initial=0)), f"{name}, {case.name}, {case.sizes_text}"
            worst[case.dtype] = max(found, worst.get(case.dtype, found))

    examination = Examination(trials[0].spec, session)
    examination.run("soak", trials, keep_passes=False, watch=watch)
    for shortage, cases in examination.unfit.items():
        smallest = min(cases, key=lambda case: case.elements).sizes_text
        print(f"  INCOMPLETE {name}: {len(cases)} did not fit its {shortage}, the smallest at {smallest}", flush=True)
    return Run("rejected" if examination.failed else "incomplete" if examination.unfit else "pass", worst)


def _in_one_process(name: str, scope: Scope, sources: dict[str, str], seed: int) -> list[Run]:
    torch.set_num_threads(1)
    exercise = scope.exercise(registry.exercise(named(name)))
    cases = StandardCases(exercise, seed)
    trials = list(trials_here(exercise, cases.first + cases.small))
    functions = {each: function_in.__wrapped__(source, name, None) for each, source in sources.items()}
    return [_run(f"{x} (seed {seed})", LocalSession(functions[x], exercise.spec.signature), trials) for x in sources]


def _in_processes(answers: Answers, sources: dict[str, str], seed: int, jobs: int) -> Iterator[Run]:
    cases = StandardCases(answers.exercise, seed)
    trials = list(answers.trials(cases.first + cases.small + cases.large + cases.long))

    def run(name: str) -> Run:
        submission, signature = from_source(name, sources[name]), answers.exercise.spec.signature
        with ProcessSession(answers.workers.launcher, submission, [signature]) as session:
            return _run(name, session, trials)

    return (result for _, _, result in as_finished(run, sources, jobs))


def _summarise(runs: Iterable[Run]) -> None:
    verdicts, worst = Counter[str](), dict[str, tuple[float, str]]()
    for run in runs:
        verdicts[run.verdict] += 1
        worst |= {dtype: max(found, worst.get(dtype, found)) for dtype, found in run.worst.items()}
    print(f"  runs: {dict(verdicts)}")
    for dtype, (share, where) in sorted(worst.items()):
        print(f"  worst error, {dtype}: {share:.2f} of its tolerance ({where})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=[*registry.BUILT_IN, *EXAMPLES])
    parser.add_argument("--seeds", type=int, default=1, help="how many times to draw the cases")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first; the rest count on")
    parser.add_argument("--prefix", nargs="*", default=[""], help="only the solutions whose names begin so, such as e_")
    parser.add_argument("--small", action="store_true", help="the small cases alone, in one process")
    parser.add_argument("--slower", type=float, default=1, help="as on a machine so many times slower")
    parser.add_argument("--jobs", type=int, default=cores())
    parser.add_argument("--dtype", nargs="*", default=[])
    parser.add_argument("--only", nargs="*", default=[])
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    scope = Scope.parse(given.dtype, given.only, given.device)
    seeds = range(given.seed, given.seed + given.seeds)
    for name in given.exercises:
        sources = {x: source for x, source in right_sources(name).items() if x.startswith(tuple(given.prefix))}
        print(f"{name}: {len(sources)} right solutions, seeds {seeds[0]} to {seeds[-1]}, torch {version('torch')}")
        if given.small:
            with multiprocessing.get_context("spawn").Pool(given.jobs) as pool:
                _summarise(x for runs in pool.imap(partial(_in_one_process, name, scope, sources), seeds) for x in runs)
            continue
        policy = Policy(confined=False, cpu_seconds=CPU_SECONDS / given.slower)
        with Launcher(policy) as launcher, Workers(launcher) as workers:
            answers = Answers(workers, scope.exercise(registry.exercise(named(name))))
            _summarise(run for seed in seeds for run in _in_processes(answers, sources, seed, given.jobs))


if __name__ == "__main__":
    main()
