"""Writing a suite."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from foldspec import __version__
from foldspec.authoring.refusing import with_a_small_case
from foldspec.definition import general
from foldspec.definition.case import Case
from foldspec.definition.exercise import Exercise
from foldspec.definition.layout import laid_out
from foldspec.definition.mistake import Mistake
from foldspec.definition.specifying import with_points
from foldspec.generation.stages import StandardCases, is_drawn
from foldspec.judging.answers import Answers
from foldspec.judging.trial import Trial
from foldspec.mistakes.strength import is_wide, wide
from foldspec.suites import entries, storage
from foldspec.suites.choosing import Choice, choose, unfit
from foldspec.suites.manifest import CaseEntry, Manifest, MutantEntry, StoredExercise
from foldspec.support import files
from foldspec.support.formatting import counted

SEEDS = 2**128
_LARGEST_PROBE, _ROOM_FOR_A_NOTE = 3000, 100
# A long case's level is met at other sizes too, and a real size comes once.
_DISPENSABLE = {"long-levels": 4, "long-regular": 4, "real": 0.25, "largest": 0.25}


@dataclass(frozen=True)
class SuiteOptions:
    """What the author asks of a suite, as the options of `generate` of these names do. `made_from` is a catalogue's."""

    small: bool = False
    cases: Sequence[Case] = ()
    public: Collection[str] = ()
    layout: Sequence[str] = ()
    points: Mapping[str, float] = field(default_factory=dict)
    made_from: str = ""


def write_suite(answers: Answers, seed: int, folder: Path, options: SuiteOptions, *, force: bool) -> None:
    spec = answers.exercise.spec
    laid_out(spec.signature, options.layout)
    with_points(spec, options.points)
    with with_a_small_case(answers.exercise):
        choice = choose(answers, seed, options.cases, options.public, small=options.small)
        probes = _probes(answers) if _catalogue(answers.exercise) else []
    stored = {trial: entries.stored(trial) for trial in (*choice.trials, *probes)}
    if len({trial.case.name for trial in stored}) < len(stored):
        raise unfit("a case of your own has the name of a drawn one; rename it")
    manifest, tensors = _described(answers.exercise, choice, options, stored)
    if (excess := len(manifest) + len(tensors) - storage.MAX_BYTES) > 0:
        left_out = _too_many(choice, stored, {x.name for x in options.cases}, excess + _ROOM_FOR_A_NOTE)
        kept = {trial: each for trial, each in stored.items() if trial not in left_out}
        manifest, tensors = _described(answers.exercise, choice, options, kept)
    if len(manifest) + len(tensors) > storage.MAX_BYTES:
        raise unfit(f"it would exceed {storage.MAX_BYTES // 10**6} MB")
    files.require_free(folder, force=force, contents=storage.CONTENTS)
    with files.replacing(folder, force=force, private=True) as staged:
        staged.mkdir()
        (staged / storage.TENSORS).write_bytes(tensors)
        (staged / storage.MANIFEST).write_bytes(manifest)


def _catalogue(exercise: Exercise) -> list[Mistake]:
    """What foldspec itself holds need not go into every suite and export."""
    return list(exercise.oracle.mistakes.values()) if exercise.file else []


def _described(
    exercise: Exercise, choice: Choice, options: SuiteOptions, stored: Mapping[Trial, entries.Stored]
) -> tuple[bytes, bytes]:
    """The two files. Of the `stored` trials, those that were not chosen are probes."""
    spec, oracle, catalogue = exercise.spec, exercise.oracle, _catalogue(exercise)
    chosen, left_out = set(choice.trials), {trial for trial in choice.trials if trial not in stored}

    def described(trials: list[Trial]) -> list[CaseEntry]:
        found = []
        for before, trial in zip([None, *trials], trials, strict=False):
            tested = trial.clauses | ({general.STATELESS} if trial.has_the_sizes_of(before) else set())
            excesses = {mistake: caught[trial] for mistake, caught in choice.mistakes.items() if trial in caught}
            measured = {
                "drawn": is_drawn(trial.case),
                "clauses": [clause for clause in spec.clause if clause in tested],
                "catches": list(excesses),
                "narrowly": [mistake for mistake, excess in excesses.items() if not is_wide(trial, excess)],
            }
            found.append(CaseEntry.model_validate(stored[trial][0] | measured))
        return found

    cases = described([trial for trial in choice.trials if trial not in left_out])
    tested = {clause for case in cases for clause in case.clauses}
    # Narrower clauses may leave no element to a wider one.
    upstream = {cause for each in spec.clauses if each.id in tested - {general.FLOAT64} for cause in each.after}
    if untested := [clause for clause in spec.judged if clause not in {*tested, *upstream, general.REAL_SIZES}]:
        raise unfit(f"no case puts the clause {untested[0]} to the test")
    tensors, copies = storage.pack({x.case.name: parts for x, (_, parts) in stored.items()})
    own = StoredExercise(
        signature=spec.signature,
        statement=spec.statement,
        valid_inputs=list(spec.valid_inputs),
        clauses=list(spec.clauses),
        about=spec.about,
        built_in=not exercise.file,
        reference=oracle.reference if catalogue else "",
        catalogue=catalogue,
        probes=described([trial for trial in stored if trial not in chosen]),
    )
    manifest = Manifest(
        format=2,
        exercise=spec.name,
        own=own,
        layout=list(options.layout),
        points=dict(options.points),
        small=options.small,
        made_from=options.made_from,
        notes=[f"To fit its size, the suite leaves out {counted(len(left_out), 'bulky case')}."] if left_out else [],
        unused=dict(choice.unused),
        made_with={"foldspec": __version__, "torch": version("torch")},
        mistakes={name: mistake.clause for name, mistake in oracle.mistakes.items()},
        mutants={
            each.id: MutantEntry(
                line=each.line,
                change=each.change,
                caught_by=[trial.case.name for trial in caught if trial not in left_out][:4],
                equivalent=(oracle.equivalent or {}).get(each.id),
            )
            for each, caught in choice.mutants.items()
        },
        cases=cases,
        copies=copies,
        tensors_sha256=hashlib.sha256(tensors).hexdigest(),
        sha256="",
    ).model_dump()
    return json.dumps(manifest | {"sha256": storage.checksum(manifest)}).encode() + b"\n", tensors


def _probes(answers: Answers) -> list[Trial]:
    """For diagnosis where the exercise itself is not at hand."""
    cases = StandardCases(answers.exercise, storage.PROBE_SEED)
    chosen = (case for case in cases.first + cases.small if case.elements <= _LARGEST_PROBE)
    return list(answers.trials(replace(case, name=f"probe-{case.name}") for case in chosen))


def _too_many(choice: Choice, stored: Mapping[Trial, entries.Stored], own: Collection[str], excess: int) -> set[Trial]:
    """Cases on which nothing was seen to depend, until the rest fit: each time the bulkiest of the bulkiest kind."""
    held = {
        trial: {storage.identity(x): x.nbytes for part in each.values() for x in part.values()}
        for trial, (_, each) in stored.items()
    }
    users = Counter(key for each in held.values() for key in each)
    needed = {trial for caught in (*choice.mistakes.values(), *choice.mutants.values()) for trial in wide(caught)[:2]}
    bulk = {trial: sum(size / users[key] for key, size in each.items()) for trial, each in held.items()}
    spare, totals = defaultdict[str, list[Trial]](list), defaultdict[str, float](float)
    for trial in sorted(choice.trials, key=bulk.__getitem__):
        if trial.case.kind and trial not in needed and trial.case.name not in own:
            spare[trial.case.kind].append(trial)
            totals[trial.case.kind] += bulk[trial]
    left_out = set[Trial]()
    while excess > 0 and (kinds := [kind for kind in spare if spare[kind]]):
        kind = max(kinds, key=lambda each: totals[each] * _DISPENSABLE.get(each, 1))
        left_out.add(trial := spare[kind].pop())
        totals[kind] -= bulk[trial]
        users.subtract(held[trial].keys())
        excess -= sum(size for key, size in held[trial].items() if not users[key])
    return left_out
