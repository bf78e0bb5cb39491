"""Wrong solutions and known mistakes that a suite's cases catch under some seeds only: SEEDS [EXERCISE]"""

import secrets
import sys
from collections import Counter

from benchmarks.solutions import corpus
from foldspec.authoring import registry
from foldspec.generation.stages import StandardCases
from foldspec.judging.answers import Answers
from foldspec.judging.workers import Workers
from foldspec.mistakes.strength import catches, wide
from foldspec.mistakes.variants import variants_of
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy

# A solution that this many cases catch under the first seed is not tried again.
_SAFE = 4
# Later batches hold mistakes that a suite is known to miss.
_LAST_WHOLLY_CAUGHT = "e"


def _passes(answers: Answers, seeds: int) -> None:
    exercise, oracle = answers.exercise.name, answers.exercise.oracle
    known = {
        f"{each.mistakes[0].id}/{each.mistakes[0].forms.index(each.form)}": each
        for each in variants_of(oracle.reference, oracle.mistakes)
    }
    doubtful = wrong = {
        x.name: x.solution for x in corpus(exercise) if x.kind != "right" and x.batch <= _LAST_WHOLLY_CAUGHT
    } | {name: each.source for name, each in known.items()}
    passes, need_large = Counter[str](), Counter[str]()
    for turn in range(seeds):
        cases, enough = StandardCases(answers.exercise, secrets.randbits(64)), 1 if turn else _SAFE
        found = catches(
            answers, doubtful, list(answers.trials(cases.examples + cases.first + cases.small)), enough=enough
        )
        doubtful = doubtful if turn else {name: wrong[name] for name in wrong if len(wide(found[name])) < _SAFE}
        if left := {name: wrong[name] for name in found if not found[name]}:
            need_large.update(left.keys())
            found = catches(answers, left, list(answers.trials(cases.large + cases.long)), enough=1)
            passes.update(name for name in left if not found[name])
    print(f"{exercise}: {len(wrong)} wrong, {len(doubtful)} tried under {seeds} seeds; passed: {dict(passes)}")
    print(f"  passed the small cases: {dict(need_large)}", flush=True)


def main() -> None:
    with Launcher(Policy(confined=False)) as launcher, Workers(launcher) as workers:
        for exercise in sys.argv[2:] or registry.BUILT_IN:
            _passes(Answers(workers, registry.exercise(exercise)), int(sys.argv[1]) if sys.argv[1:] else 10)


if __name__ == "__main__":
    main()
