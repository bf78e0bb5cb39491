"""Choosing a suite's cases, and measuring their strength."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from foldspec.definition.case import Case
from foldspec.definition.scope import adopted
from foldspec.definition.validity import suggestion
from foldspec.generation.stages import BY_NAME, StandardCases, is_drawn
from foldspec.judging.answers import Answers
from foldspec.judging.trial import Trial
from foldspec.mistakes.mutants import Mutant, mutants_of
from foldspec.mistakes.strength import Catches, SomeWrong, catches, measured, weakly_caught, wide
from foldspec.mistakes.survivors import against
from foldspec.mistakes.variants import variants_of
from foldspec.suites import entries
from foldspec.suites.sampling import few_of
from foldspec.support.errors import FoldspecError

# A small suite samples its medium cases from so many more.
_MORE_MEDIUM = 72


@dataclass(frozen=True)
class Choice:
    """The trials in the order of their calls, and which of them catch each mistake's first form and each mutant."""

    trials: list[Trial]
    mistakes: Mapping[str, Catches]
    mutants: Mapping[Mutant, Catches]
    unused: Mapping[str, int]


def choose(answers: Answers, seed: int, own: Sequence[Case], public: Collection[str], *, small: bool) -> Choice:
    """`own` are the author's cases. `public` names some of them or of the examples; by default, the examples."""
    oracle, cases = answers.exercise.oracle, StandardCases(answers.exercise, seed)
    answers, unused = replace(answers, seed=int(cases.rng("sketches").integers(2**63))), Counter[str]()

    def hidden(trials: Iterable[Trial]) -> list[Trial]:
        return [entries.sketched(replace(each, private=True), answers.seed) for each in trials]

    def private(given: list[Case]) -> list[Trial]:
        made = hidden(trials := answers.trials(given, keep=False))
        unused.update(trials.unused)
        return made

    signature = answers.exercise.spec.signature
    # The examples were written, and the mistakes chosen, for all outputs in the default dtypes.
    is_whole = not signature.dtypes and not signature.only
    examples = [each for each in cases.examples if is_whole or _says_something(answers.trial(each))]
    shown, rest = _split([*examples, *(adopted(signature, x) for x in own)], public or [x.name for x in examples])
    quick = _each(answers, shown) + hidden(_each(answers, rest))
    early, swept = private(cases.first), private(cases.small)
    forms, has_gradients = variants_of(oracle.reference, oracle.mistakes), any(x.case.cotangents for x in early)
    mutants = [] if oracle.equivalent is None else mutants_of(oracle.reference, has_gradients=has_gradients)
    if small:
        medium = list(cases.of(BY_NAME["medium"]._replace(most=_MORE_MEDIUM + (BY_NAME["medium"].most or 0))))
        pool = [trial for trial in early + swept + private(medium[-_MORE_MEDIUM:]) if trial.is_small]
        early, swept = few_of(answers, pool, [*forms, *mutants], cases.rng("sample")), []
    quick += early
    large = [] if small else private(cases.large + cases.long)
    caught, killed = measured(answers, forms, quick), measured(answers, mutants, quick)

    def needed(trials: list[Trial]) -> list[Trial]:
        useful = _add_catches(answers, caught, trials) | _add_catches(answers, killed, trials)
        return [trial for trial in trials if trial in useful]

    needed(sorted(swept, key=lambda trial: not is_drawn(trial.case)))
    quick += swept
    # In a narrower scope many mistakes can never show, and each would be tried on every large case.
    _add_catches(answers, {x: found for x, found in caught.items() if is_whole or x.mistakes[0].past_a_size}, large)
    _add_catches(answers, killed, large)
    weak = [each for each, found in caught.items() if len(wide(found)) < 2 and not each.mistakes[0].past_a_size]
    survivors = [
        each.source for each, found in killed.items() if not found and each.id not in (oracle.equivalent or ())
    ]
    quick += needed(hidden(against(answers, [*(each.source for each in weak), *survivors], cases)))
    for variant, found in caught.items():
        if is_whole and not wide(found) and not (small and variant.mistakes[0].past_a_size):
            raise unfit(f"no case catches the known mistake {variant.mistakes[0].id} by a wide margin")
    _require_passes(answers, quick + large)
    return Choice(
        quick + large, {each.mistakes[0].id: caught[each] for each in forms if each.is_typical}, killed, unused
    )


def _require_passes(answers: Answers, trials: list[Trial]) -> None:
    solutions = answers.exercise.oracle.solutions
    failing = {
        name: solutions[name] for name, failed in catches(answers, solutions, trials, enough=1).items() if failed
    }
    checked = [replace(each, checks_kernels=each.may_fault_torch) for each in trials if failing]
    for name, failed in catches(answers, failing, checked, enough=1).items():
        if failed:
            trial, excess = max(failed.items(), key=lambda each: each[1])
            how = f"by {excess:.3g} tolerances" if excess < float("inf") else "outright"
            raise unfit(f"the right solution {name} fails the case {trial.case.name} ({trial.case.sizes_text}) {how}")


def unfit(reason: str) -> FoldspecError:
    return FoldspecError(f"no suite was written: {reason}")


def _split(cases: list[Case], public: Collection[str]) -> tuple[list[Case], list[Case]]:
    by_name = {case.name: case for case in cases}
    if len(by_name) < len(cases):
        raise unfit(f"two cases are named {next(case.name for case in cases if by_name[case.name] is not case)}")
    if strays := [name for name in public if name not in by_name]:
        raise unfit(f"--public names {strays[0]}, which is no example and no --case. {suggestion(strays[0], by_name)}")
    if large := [name for name in public if not by_name[name].is_small]:
        raise unfit(f"{large[0]} is too large to be shown as a public case")
    return [by_name[name] for name in dict.fromkeys(public)], [case for case in cases if case.name not in public]


def _says_something(trial: Trial | None) -> bool:
    return trial is not None and not trial.expected.is_ill_conditioned


def _each(answers: Answers, cases: list[Case]) -> list[Trial]:
    """A case that someone has asked for is never dropped or changed in silence."""
    trials = {case.name: answers.trial(case) for case in cases}
    if lost := [name for name, trial in trials.items() if not _says_something(trial)]:
        raise unfit(f"rounding alone would decide the case {lost[0]} in its dtype, or the reference gives it no result")
    return [trial for trial in trials.values() if trial]


def _add_catches(answers: Answers, caught: dict[SomeWrong, Catches], trials: list[Trial]) -> set[Trial]:
    """Tries those that are weakly caught on more trials. Returns the trials that catch one by a wide margin."""
    more = catches(answers, weakly_caught(caught), trials, enough=2) if trials else {}
    for wrong, found in more.items():
        caught[wrong] |= found
    return {trial for found in more.values() for trial in wide(found) or list(found)[:2]}
