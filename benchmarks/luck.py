"""Wrong solutions that the boundary cases, and so a suite, catch under some seeds only."""

import secrets
from collections import Counter

from benchmarks.solutions import wrong_sources
from foldspec import registry, trials
from foldspec.runner.launcher import Launcher
from foldspec.runner.policy import Policy
from foldspec.suites.strength import catches, wide

_SEEDS = 20
# A solution that this many cases catch under the first seed is not tried again.
_SAFE = 4


def main() -> None:
    with Launcher(Policy(confined=False)) as launcher:
        for exercise in registry.EXERCISES:
            wrong = wrong_sources(exercise)
            first = catches(launcher, wrong, trials.boundary(exercise, secrets.randbits(64)), enough=_SAFE)
            doubtful = {name: wrong[name] for name in wrong if len(wide(first[name])) < _SAFE}
            passes = Counter(name for name in wrong if not first[name])
            for _ in range(_SEEDS):
                cases = trials.boundary(exercise, secrets.randbits(64))
                found = catches(launcher, doubtful, cases, enough=1)
                passes.update(name for name in doubtful if not found[name])
            print(f"{exercise}: {len(wrong)} wrong, {len(doubtful)} on {_SEEDS} more seeds; passed: {dict(passes)}")


if __name__ == "__main__":
    main()
