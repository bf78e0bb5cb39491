"""Every right solution on many fresh cases, large ones included, and its worst error as a share of the tolerance."""

import argparse
import secrets
from collections import Counter
from functools import partial
from importlib.metadata import version

from benchmarks.solutions import EXAMPLES, named, right_sources
from foldspec.authoring import registry
from foldspec.cases.standard import StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.comparison import excess
from foldspec.judging.examination import Attempt, Examination
from foldspec.judging.trial import Trial
from foldspec.judging.workers import Workers
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from foldspec.support.parallel import as_finished, cores

# The worst share, and where it was.
Worst = dict[str, tuple[float, str]]


def _try(launcher: Launcher, trials: list[Trial], solution: tuple[str, str]) -> tuple[Worst, Counter[str]]:
    name, source = solution
    worst, counts = Worst(), Counter[str]()

    def watch(attempt: Attempt) -> None:
        expected, case = attempt.trial.expected, attempt.trial.case
        kind = f"{'small' if case.is_small else 'large'} {case.dtype}"
        counts[kind] += 1
        for result in expected.tolerances.keys() & attempt.outcome.results.keys():
            ratio = float(excess(expected, result, attempt.outcome.results[result]).max())
            worst[kind] = max(worst.get(kind, (0, "")), (ratio, f"{name}, {result}, {case.name}, {case.sizes_text}"))
        for violation in attempt.violations[:1]:
            counts["rejections"] += 1
            print(f"  REJECTED {name} on {case.name}, {dict(case.levels)}: {violation}", flush=True)

    with ProcessSession(launcher, from_source(name, source), [trials[0].spec.signature]) as session:
        examination = Examination(trials[0].spec, session, large_stages=2)
        examination.run("soak", trials, keep_passes=False, watch=watch)
    counts["did not fit"] = sum(map(len, examination.pace.unfit.values()))
    return worst, counts


def _soak(answers: Answers, arguments: argparse.Namespace) -> None:
    sources = {
        name: text
        for name, text in right_sources(answers.exercise.name).items()
        if name.startswith(tuple(arguments.prefix))
    }
    worst, calls, made = Worst(), Counter[str](), Counter[str]()
    for _ in range(arguments.seeds):
        cases = StandardCases(
            answers.exercise, seed := secrets.randbits(64) if arguments.seed is None else arguments.seed
        )
        print(f"  seed {seed}", flush=True)
        chosen = cases.first + cases.small + cases.fine_pairs + cases.more_small(arguments.more)
        chosen += [] if arguments.small else cases.large + cases.long
        trials = list(answers.trials(chosen))
        made.update("small" if trial.is_small else "large" for trial in trials)
        for _, _, (own, counts) in as_finished(
            partial(_try, answers.workers.launcher, trials), sources.items(), cores()
        ):
            worst |= {kind: max(found, worst.get(kind, found)) for kind, found in own.items()}
            calls += counts
    print(f"  {len(sources)} right solutions on {dict(made)} cases; calls: {dict(calls)}")
    for kind, (ratio, where) in sorted(worst.items()):
        print(f"  worst error, {kind}: {ratio:.3f} of its tolerance ({where})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=[*registry.BUILT_IN, *EXAMPLES])
    parser.add_argument("--seeds", type=int, default=3, help="how many times to draw the standard cases")
    parser.add_argument("--seed", type=int, help="replay this one")
    parser.add_argument("--more", type=int, default=1500, help="further small cases for each seed")
    parser.add_argument("--prefix", nargs="*", default=[""], help="only the solutions whose names begin so, such as e_")
    parser.add_argument("--small", action="store_true", help="leave the large cases out")
    arguments = parser.parse_args()
    with Launcher(Policy(confined=False)) as launcher, Workers(launcher) as workers:
        for exercise in arguments.exercises:
            print(f"{exercise}, torch {version('torch')}", flush=True)
            _soak(Answers(workers, registry.exercise(named(exercise))), arguments)


if __name__ == "__main__":
    main()
