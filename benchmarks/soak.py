"""Every right solution on many fresh cases, and the margins on both sides of the tolerance."""

import argparse
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version

from benchmarks.solutions import right_sources, wrong_sources
from foldspec import registry, trials
from foldspec.diagnosing.laboratory import suspects
from foldspec.judging.comparison import excess, violations
from foldspec.judging.trial import Trial
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy
from foldspec.runner.session import ProcessSession
from foldspec.submission import from_source
from foldspec.suites.strength import catches

_RANDOM_PER_ROUND = 1900


def _rounds(exercise: str) -> Iterator[list[Trial]]:
    """Each round is the boundary cases and some random ones, from a new seed."""
    while True:
        seed = secrets.randbits(64)
        with closing(trials.Draw(exercise, seed, _RANDOM_PER_ROUND)) as draw:
            batch = trials.boundary(exercise, seed) + draw.result()
        yield batch


def _soak(launcher: Launcher, exercise: str, wanted: int, prefix: str) -> None:
    sources = {name: source for name, source in right_sources(exercise).items() if name.startswith(prefix)}
    dtypes, rejections = Counter[str](), 0
    worst = dict.fromkeys(("float32", "float64"), (0.0, ""))
    for batch in _rounds(exercise):
        for name, source in sources.items():
            with ProcessSession(launcher, from_source(name, source), [batch[0].spec.signature]) as session:
                for trial in batch:
                    outcome, dtype = session.call(trial.request), trial.case.dtype
                    ratios = [
                        (float(excess(trial.expected, result, outcome.results[result]).max()), result)
                        for result in trial.expected.tolerances.keys() & outcome.results.keys()
                    ]
                    ratio, result = max(ratios, default=(0.0, ""))
                    worst[dtype] = max(worst[dtype], (ratio, f"{name}, {result}, {trial.case.name}"))
                    for violation in violations(trial, outcome)[:1]:
                        rejections += 1
                        print(f"  REJECTED {name} on {trial.case.name}: {violation}", flush=True)
        dtypes.update(trial.case.dtype for trial in batch)
        if dtypes.total() >= wanted:
            break
    print(f"  {len(sources)} right solutions on {dict(dtypes)} cases: {rejections} rejections")
    for dtype, (ratio, where) in worst.items():
        print(f"  worst error in {dtype}: {ratio:.3f} of its tolerance ({where})")


def _nearest_wrong(launcher: Launcher, exercise: str) -> None:
    wrong = wrong_sources(exercise)
    known = {f"{each.mistakes[0].id} {each.edits}": each.source for each in suspects(exercise)}
    batch = trials.boundary(exercise, secrets.randbits(64))
    for label, sources in (("known mistake", known), ("model-written wrong solution", wrong)):
        margins = {name: max(found.values(), default=0) for name, found in catches(launcher, sources, batch).items()}
        nearest = min(margins, key=margins.__getitem__)
        print(f"  nearest {label}: {margins[nearest]:.3g} tolerances ({nearest})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=list(registry.EXERCISES))
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--prefix", default="", help="soak only the solutions whose names begin so, such as e_")
    parser.add_argument("--right-only", action="store_true")
    arguments = parser.parse_args()
    with Launcher(Policy(confined=False)) as launcher:
        for exercise in arguments.exercises:
            print(f"{exercise}, torch {version('torch')}", flush=True)
            _soak(launcher, exercise, arguments.cases, arguments.prefix)
            if not arguments.right_only:
                _nearest_wrong(launcher, exercise)


if __name__ == "__main__":
    main()
