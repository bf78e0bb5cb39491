"""Every cosmic-ray mutant of several right solutions, judged by a default fuzz and a default suite.

equivalent_mutants.toml gives, for each survivor, the reason why no valid input can tell it from the original.
"""

import ast
import difflib
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code

from benchmarks.solutions import ROOT, new_suite, right_sources
from foldspec.authoring import registry
from foldspec.fuzzing.launching import campaign
from foldspec.fuzzing.search import Search
from foldspec.fuzzing.settings import Settings
from foldspec.judging.examination import Examination
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.policy import Policy
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from foldspec.suites.storage import read_suite
from foldspec.support.parallel import as_finished

_MUTATED = {
    "masked_lm_head_loss": ("reference", "fused", "eligible_rows"),
    "esmfold2_relative_position_buckets": ("reference", "gathered", "a_scatter"),
}


def _mutants(source: str) -> Iterator[tuple[str, str]]:
    """(the changed line, the mutant), for those whose syntax tree is new."""
    seen = {ast.dump(ast.parse(source))}
    for name in sorted(plugins.operator_names()):
        kind = plugins.get_operator(name)
        # The two operators that take arguments need variables to be named by hand.
        if kind.arguments():
            continue
        places = sum(1 for node in ast_nodes(get_ast(source)) for _ in kind().mutation_positions(node))
        for occurrence in range(places):
            mutant = mutate_code(source, kind(), occurrence)
            try:
                tree = ast.dump(ast.parse(mutant))
            except SyntaxError:
                continue
            if tree not in seen:
                seen.add(tree)
                changes = difflib.ndiff(source.splitlines(), mutant.splitlines())
                yield next((" ".join(line[2:].split()) for line in changes if line[0] == "+"), name), mutant


def _fuzz_survivors(exercise: str, mutants: dict[str, str]) -> set[str]:
    """fuzz's own cases and judge. It leaves out the explanation, which cannot change the verdict."""
    spec = registry.spec(exercise)
    with campaign(Policy(confined=True), Settings(exercise)) as started:

        def survives(name: str) -> bool:
            submission, launcher = from_source(name, mutants[name]), started.workers.launcher
            with ProcessSession(launcher, submission, [spec.signature], traced=True) as session:
                loaded, examination = session.load(), Examination(spec, session)
                if loaded.problem or loaded.defined[exercise]:
                    return False
                search = Search(started.plan(exercise), examination)
                examination.run("first", takewhile(lambda _: not examination.failed, started.plan(exercise).first()))
                if examination.failed:
                    return False
                search.standard()
                search.extra()
                return not examination.failed

        return {name for _, name, survived in as_finished(survives, mutants, 2) if survived}


def _suite_survivors(exercise: str, mutants: dict[str, str]) -> set[str]:
    """A default suite's cases under grade's policy, up to the first failure."""
    with tempfile.TemporaryDirectory() as folder:
        new_suite(exercise, Path(folder, "suite"))
        suite = read_suite(Path(folder, "suite"))
    with Launcher(Policy(confined=True, torch_only=True)) as launcher:

        def survives(name: str) -> bool:
            with ProcessSession(launcher, from_source(name, mutants[name]), [suite.spec.signature]) as session:
                loaded, examination = session.load(), Examination(suite.spec, session)
                if loaded.problem or loaded.defined[exercise]:
                    return False
                examination.run("suite", takewhile(lambda _: not examination.failed, suite.trials))
                return not examination.failed

        return {name for _, name, survived in as_finished(survives, mutants, 2) if survived}


def main() -> None:
    reasons = tomllib.loads((ROOT / "benchmarks" / "equivalent_mutants.toml").read_text(encoding="utf-8"))
    for exercise in sys.argv[1:] or _MUTATED:
        explained = {line for lines in reasons.get(exercise, {}).values() for line in lines}
        sources = right_sources(exercise)
        found = [(style, *each) for style in _MUTATED[exercise] for each in _mutants(sources[style])]
        mutants = {f"m{number}": mutant for number, (_, _, mutant) in enumerate(found)}
        by_fuzz, by_suite = _fuzz_survivors(exercise, mutants), _suite_survivors(exercise, mutants)
        print(f"{exercise}: {len(mutants)} mutants; {len(by_fuzz)} survive fuzz, {len(by_suite)} the suite", flush=True)
        for name, (style, line, _) in zip(mutants, found, strict=True):
            if name in by_fuzz ^ by_suite or (name in by_fuzz and line not in explained):
                print(f"  UNEXPLAINED (fuzz: {name in by_fuzz}, suite: {name in by_suite}) {style}: {line}", flush=True)


if __name__ == "__main__":
    main()
