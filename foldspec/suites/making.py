"""Choosing a suite's cases, proving their strength, and writing them."""

import hashlib
import json
from collections import Counter
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from foldspec import __version__, files, registry, trials
from foldspec.diagnosing.laboratory import suspects
from foldspec.errors import FoldspecError
from foldspec.judging.trial import Trial
from foldspec.runner.launcher import Launcher
from foldspec.spec import general
from foldspec.suites import storage
from foldspec.suites.manifest import CaseEntry, Manifest
from foldspec.suites.strength import WIDE_MARGIN, Catches, catches, wide

_POOL = 200


def write_suite(launcher: Launcher, exercise: str, seed: int, folder: Path, *, force: bool) -> None:
    chosen = _choose(launcher, exercise, seed)
    _require_right_to_pass(launcher, chosen)
    # A mistake's first form is tried on every case, for the audit.
    typical = {each.mistakes[0].id: each.source for each in suspects(exercise) if each.is_typical}
    caught = catches(launcher, typical, chosen)
    manifest, tensors = _describe(chosen, caught)
    if len(chosen) > storage.MAX_CASES or len(manifest.encode()) + len(tensors) > storage.MAX_BYTES:
        raise _unfit(f"it would exceed {storage.MAX_CASES} cases or {storage.MAX_BYTES // 10**6} MB")
    files.require_free(folder, force=force, contents=storage.CONTENTS)
    with files.replacing(folder) as staged:
        staged.mkdir(mode=0o700)
        (staged / storage.TENSORS).write_bytes(tensors)
        (staged / storage.MANIFEST).write_bytes(manifest.encode())


def _choose(launcher: Launcher, exercise: str, seed: int) -> list[Trial]:
    """Every boundary case; then random ones, first those that catch what the boundary cases catch least."""
    with closing(trials.Draw(exercise, seed, _POOL)) as draw:
        core = trials.examples(exercise) + [replace(each, private=True) for each in trials.boundary(exercise, seed)]
        pool = [replace(each, private=True) for each in draw.result()]
    # Late draws are the most varied.
    pool.reverse()
    forms = {each: each.source for each in suspects(exercise)}
    in_core = catches(launcher, forms, core, enough=2)
    in_pool = catches(launcher, {each: each.source for each in forms if len(wide(in_core[each])) < 2}, pool, enough=2)
    need = Counter[Trial]()
    for suspect, caught in in_pool.items():
        need.update(dict.fromkeys(wide(caught), 1 if wide(in_core[suspect]) else len(forms)))
    extra = sorted(pool, key=lambda trial: -need[trial])[: max(storage.MAX_CASES - len(core), 0)]
    for suspect, caught in in_pool.items():
        if not wide(in_core[suspect]) and not set(wide(caught)) & set(extra):
            raise _unfit(f"no case catches the known mistake {suspect.mistakes[0].id} by a wide margin")
    return core + extra


def _require_right_to_pass(launcher: Launcher, chosen: list[Trial]) -> None:
    for name, caught in catches(launcher, registry.oracle(chosen[0].spec.name).solutions, chosen).items():
        for trial in caught:
            raise _unfit(f"the right solution {name} fails the case {trial.case.name}")


def _describe(chosen: list[Trial], caught: dict[str, Catches]) -> tuple[str, bytes]:
    spec, tensors = chosen[0].spec, storage.pack(chosen)
    entries = []
    for before, trial in zip([None, *chosen], chosen, strict=False):
        tested = trial.clauses | ({general.STATELESS} if trial.follows_its_twin(before) else set())
        excesses = {mistake: found[trial] for mistake, found in caught.items() if trial in found}
        entry = {
            "name": trial.case.name,
            "public": not trial.private,
            "dtype": trial.case.dtype,
            "options": trial.case.options,
            "layouts": trial.case.layouts,
            "needs_float64": trial.expected.needs_float64,
            "clauses": [clause for clause in spec.clause if clause in tested],
            "catches": list(excesses),
            "narrowly": [mistake for mistake, excess in excesses.items() if excess < WIDE_MARGIN],
        }
        entries.append(CaseEntry.model_validate(entry))
    for clause in spec.clause.keys() - {clause for each in entries for clause in each.clauses}:
        raise _unfit(f"no case puts the clause {clause} to the test")
    manifest = Manifest(
        format=1,
        exercise=spec.name,
        made_with={"foldspec": __version__, "torch": version("torch")},
        mistakes={name: mistake.clause for name, mistake in registry.oracle(spec.name).mistakes.items()},
        cases=entries,
        tensors_sha256=hashlib.sha256(tensors).hexdigest(),
        sha256="",
    ).model_dump()
    return json.dumps(manifest | {"sha256": storage.checksum(manifest)}, indent=1) + "\n", tensors


def _unfit(reason: str) -> FoldspecError:
    return FoldspecError(f"no suite was written: {reason}")
