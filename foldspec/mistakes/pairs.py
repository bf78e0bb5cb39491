"""Guessing at two mistakes at once, without running every pair."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from foldspec.definition.case import Array
from foldspec.judging.trial import Trial
from foldspec.mistakes.matching import Matcher
from foldspec.mistakes.symptoms import Symptoms
from foldspec.mistakes.variants import Variant

_PAIRS_TRIED = 30


def additive_pairs(matcher: Matcher, line_up: list[Variant], trial: Trial) -> Iterator[Variant]:
    """Pairs whose errors on one trial, added up, come closest to the candidate's."""
    known = [each for each in line_up if trial in matcher.seen[each] and matcher.seen[each][trial].symptoms]
    errors = _errors(trial, [matcher.candidate[trial], *(matcher.seen[each][trial] for each in known)])
    target, errors = errors[0], errors[1:]
    alone = np.square(errors).sum(axis=1) - 2 * errors @ target
    residue = alone[:, None] + alone + 2 * errors @ errors.T
    firsts, seconds = np.triu_indices(len(known), 1)
    order = np.argsort(residue[firsts, seconds], kind="stable")
    return islice(filter(None, (known[firsts[place]].joined(known[seconds[place]]) for place in order)), _PAIRS_TRIED)


def _errors(trial: Trial, behaviours: list[Symptoms]) -> Array:
    """A row for each behaviour. Each result is scaled by the first behaviour's error in it."""
    columns = []
    for name, right in trial.expected.values.items():
        given = [each.outcome.results[name] if name in each.symptoms else right for each in behaviours]
        with np.errstate(all="ignore"):
            errors = (
                np.nan_to_num(np.array(given, dtype=np.float64) - right)
                .reshape(len(behaviours), -1)
                .clip(-1e100, 1e100)
            )
        columns.append((errors / (np.linalg.norm(errors[0]) or 1)).clip(-1e6, 1e6))
    return np.hstack(columns)
