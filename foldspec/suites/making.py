"""Choosing a suite's cases, proving their strength, and writing them."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from foldspec import __version__, files, registry
from foldspec.answers import Answers
from foldspec.cases.standard import StandardCases, is_drawn
from foldspec.diagnosing.laboratory import Suspect, suspects
from foldspec.errors import FoldspecError
from foldspec.judging.trial import Trial
from foldspec.runner.launcher import Launcher
from foldspec.spec import general
from foldspec.spec.case import Case
from foldspec.suites import entries, storage
from foldspec.suites.manifest import CaseEntry, Manifest
from foldspec.suites.strength import WIDE_MARGIN, Catches, catches, wide

_POOL = 300


def write_suite(answers: Answers, exercise: str, seed: int, folder: Path, *, force: bool, small: bool = False) -> None:
    launcher, cases = answers.launcher, StandardCases(exercise, seed)

    def private(given: list[Case]) -> list[Trial]:
        rng = cases.rng("sketches")
        return [entries.sketched(replace(each, private=True), rng) for each in answers.trials(given, keep=False)]

    quick = [
        *answers.trials(cases.examples),
        *private([x for x in cases.first + cases.pairs if x.is_small or not small]),
    ]
    swept, large = private(cases.small[len(cases.pairs) :]), [] if small else private(cases.large)
    # A mistake's first form is tried on each of the quick cases, for the audit; on others, only while it is in doubt.
    forms = suspects(exercise)
    caught = catches(launcher, {each: each.source for each in forms if each.is_typical}, quick)
    caught |= catches(launcher, {each: each.source for each in forms if not each.is_typical}, quick, enough=2)
    needed = _add_catches(launcher, caught, sorted(swept, key=lambda trial: not is_drawn(trial.case)))
    quick += [trial for trial in swept if not small or trial in needed]
    _add_catches(launcher, caught, large)
    if any(len(wide(found)) < 2 for each, found in caught.items() if not each.mistakes[0].past_a_size):
        quick += _add_catches(launcher, caught, private([each for each in cases.more_small(_POOL) if each.is_small]))
    for suspect, found in caught.items():
        if not wide(found) and not (small and suspect.mistakes[0].past_a_size):
            raise _unfit(f"no case catches the known mistake {suspect.mistakes[0].id} by a wide margin")
    _require_right_to_pass(launcher, quick + large)

    typical = {each.mistakes[0].id: caught[each] for each in forms if each.is_typical}
    manifest, tensors = _describe(quick + large, typical, small)
    if len(manifest.encode()) + len(tensors) > storage.MAX_BYTES:
        raise _unfit(f"it would exceed {storage.MAX_BYTES // 10**6} MB")
    files.require_free(folder, force=force, contents=storage.CONTENTS)
    with files.replacing(folder, force=force, private=True) as staged:
        staged.mkdir()
        (staged / storage.TENSORS).write_bytes(tensors)
        (staged / storage.MANIFEST).write_bytes(manifest.encode())


def _weakly_caught(caught: dict[Suspect, Catches]) -> dict[Suspect, str]:
    """Those that fewer than two cases catch by a wide margin, or no drawn one."""
    return {
        suspect: suspect.source
        for suspect, found in caught.items()
        if len(wide(found)) < 2 or (suspect.is_typical and not any(is_drawn(trial.case) for trial in found))
    }


def _add_catches(launcher: Launcher, caught: dict[Suspect, Catches], trials: list[Trial]) -> list[Trial]:
    """Tries the mistakes that are weakly caught on more trials. Returns those that catch one by a wide margin."""
    more = catches(launcher, _weakly_caught(caught), trials, enough=2) if trials else {}
    for suspect, found in more.items():
        caught[suspect] |= found
    useful = {trial for found in more.values() for trial in wide(found)}
    return [trial for trial in trials if trial in useful]


def _require_right_to_pass(launcher: Launcher, chosen: list[Trial]) -> None:
    for name, caught in catches(launcher, registry.oracle(chosen[0].spec.name).solutions, chosen).items():
        for trial in caught:
            raise _unfit(f"the right solution {name} fails the case {trial.case.name}")


def _describe(chosen: list[Trial], caught: dict[str, Catches], small: bool) -> tuple[str, bytes]:
    spec, described, parts = chosen[0].spec, [], {}
    for before, trial in zip([None, *chosen], chosen, strict=False):
        entry, parts[trial.case.name] = entries.stored(trial)
        tested = trial.clauses | ({general.STATELESS} if trial.follows_its_twin(before) else set())
        excesses = {mistake: found[trial] for mistake, found in caught.items() if trial in found}
        entry |= {
            "drawn": is_drawn(trial.case),
            "clauses": [clause for clause in spec.clause if clause in tested],
            "catches": list(excesses),
            "narrowly": [mistake for mistake, excess in excesses.items() if excess < WIDE_MARGIN],
        }
        described.append(CaseEntry.model_validate(entry))
    tensors = storage.pack(parts)
    for clause in spec.clause.keys() - {clause for each in described for clause in each.clauses}:
        raise _unfit(f"no case puts the clause {clause} to the test")
    manifest = Manifest(
        format=2,
        exercise=spec.name,
        small=small,
        made_with={"foldspec": __version__, "torch": version("torch")},
        mistakes={name: mistake.clause for name, mistake in registry.oracle(spec.name).mistakes.items()},
        cases=described,
        tensors_sha256=hashlib.sha256(tensors).hexdigest(),
        sha256="",
    ).model_dump()
    return json.dumps(manifest | {"sha256": storage.checksum(manifest)}, indent=1) + "\n", tensors


def _unfit(reason: str) -> FoldspecError:
    return FoldspecError(f"no suite was written: {reason}")
