"""What each search and threshold of the diagnosis adds, on the labelled wrong solutions of the corpus."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.solutions import corpus, new_suite
from foldspec import Grader
from foldspec.authoring import registry
from foldspec.definition.mistake import Explanation
from foldspec.mistakes import diagnosis
from foldspec.mistakes.search import MistakeSearch

SEARCHES = ("_exact_pair", "_best_convincing")
# For each threshold, the value at which it would not be needed.
NEUTRAL = {"symptoms._RESIDUE": 0, "symptoms._NOISE_RATIO": math.inf, "search._SHORTLIST": 1, "pairs._PAIRS_TRIED": 0}


def settings() -> Iterator[tuple[str, AbstractContextManager[Any]]]:
    yield "as it is", nullcontext()
    yield from ((f"without {name}", patch.object(MistakeSearch, name, return_value=())) for name in SEARCHES)
    yield from ((f"{name} = {x}", patch(f"foldspec.mistakes.{name}", x)) for name, x in NEUTRAL.items())


def names_by_setting(grader: Grader, source: str) -> dict[str, set[str]]:
    """The solution runs once, and its results are diagnosed under each setting."""
    found, diagnose = dict[str, set[str]](), diagnosis.diagnose

    def under_each(examination: Any, blamed: Any, variants: Any, runner: Any, _: Any, memory: Any, __: Any) -> Any:
        with patch.object(runner, "run", cache(runner.run)):
            for name, setting in settings():
                with setting:
                    mistakes = diagnose(examination, blamed, variants, runner, None, memory).mistakes
                found[name] = {mistake.id for mistake in mistakes}
        return Explanation()

    with patch.object(diagnosis, "diagnose", under_each):
        grader.submit(source)
    return found


def main() -> None:
    counts, solutions = defaultdict[str, Counter[str]](Counter), 0
    for exercise in registry.BUILT_IN:
        with tempfile.TemporaryDirectory() as folder:
            new_suite(exercise, Path(folder) / "suite", "--small")
            with Grader(Path(folder) / "suite") as grader:
                for each in (each for each in corpus(exercise) if each.names is not None):
                    solutions += 1
                    for setting, names in names_by_setting(grader, each.solution).items():
                        true = names & set(each.names or ())
                        counts[setting].update(true=len(true), false=len(names - true))
                        if setting == "as it is" and names - true:
                            print(f"{each.name}: {', '.join(names - true)}, for: {each.mistake}", flush=True)
    print(f"Names given to {solutions} solutions\n\n| setting | true | false |\n| --- | --- | --- |")
    for setting, count in counts.items():
        print(f"| {setting} | {count['true']} | {count['false']} |")


if __name__ == "__main__":
    main()
