"""A cache is right if its key is whole, and is caught whichever part its key leaves out."""

from pathlib import Path

import pytest

from foldspec.authoring import registry
from foldspec.definition.case_file import read_cases
from foldspec.judging.comparison import violations
from foldspec.mistakes.variants import VariantRunner
from foldspec.spec.buckets.declaration import ID_NAMES
from helpers import BUCKETS, HEAD, doing, edited, python

CACHED = """

def flat(part):
    return (part.dtype, part.flatten().tolist()) if torch.is_tensor(part) else part


def cached(*values, key, last=[None, None]):
    key = None if torch.is_grad_enabled() else list(map(flat, key))
    if key is None or key != last[0]:
        last[:] = key, values
    return [value.clone() for value in last[1]]
"""
# What is cached, the line before which it is, and the parts of its key.
STAGES = {
    "targets": (
        HEAD,
        "eligible, targets",
        "    shifted =",
        ["token_mask", "selected", "labels", "mode", "labels.shape"],
    ),
    "logits": (
        HEAD,
        "logits,",
        "    scores = logits",
        ["hidden", "table", "head_weight, norm_weight", "head_bias, norm_bias, vocab_bias", "eps", "hidden.shape"],
    ),
    "lookup": (HEAD, "embeddings,", "    u = hidden", ["table", "tokens", "tokens.shape"]),
    "features": (
        BUCKETS,
        "indices, features",
        "    embedding =",
        [*ID_NAMES, "mask", "r", "c", "mask.shape", "weight.dtype"],
    ),
    "embedding": (BUCKETS, "embedding,", "    return {", ["features", "weight"]),
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_key_must_be_whole(campaign, stage):
    exercise, values, line, parts = STAGES[stage]
    cases = [trial for trial in campaign.plan(exercise).first() if trial.is_small and not trial.case.cotangents]
    # In the short rows of the first cases, another mask or id may change no result.
    cases += [trial for trial in campaign.plan(exercise).small() if trial.case.kind == "near-duplicates"]

    def passes(left_out):
        key = ", ".join(part for part in parts if part != left_out)
        source = edited(exercise, line, f"    {values} = cached({values.rstrip(',')}, key=[{key}])\n{line}") + CACHED
        return not any(map(violations, cases, runner.run_afresh(source, cases)))

    with VariantRunner(campaign.workers.launcher, registry.spec(exercise).signature) as runner:
        assert [part for part in [None, *parts] if passes(part)] == [None]


@pytest.mark.parametrize("name", ["token_mask", "selected", "labels"])
def test_a_key_of_row_sums_is_not_whole(campaign, name):
    exercise, values, line, parts = STAGES["targets"]
    key = ", ".join(f"{part}.sum(1)" if part == name else part for part in parts)
    source = edited(exercise, line, f"    {values} = cached({values}, key=[{key}])\n{line}") + CACHED
    cases = [trial for trial in campaign.plan(HEAD).small() if trial.case.kind == "near-duplicates"]
    with VariantRunner(campaign.workers.launcher, registry.spec(HEAD).signature) as runner:
        assert any(map(violations, cases, runner.run_afresh(source, cases)))


def test_the_earlier_calls_that_are_shown_reproduce_the_failure(fuzz):
    # The entry is made by the first call with that batch size, long before the one that meets it.
    kept = "vars(masked_lm_head_loss).setdefault(str((len(labels), table.dtype)), labels.shape[1])"
    report = fuzz(doing(HEAD, f"loss = loss + (labels.shape[1] == 1 and {kept} != 1); {kept}"))
    (failure,) = report.failures
    *earlier, _ = read_cases(Path(failure.case_file), [registry.spec(HEAD)])
    assert (failure.clause, len(earlier), str(report).count("an earlier call: ")) == ("stateless", 1, 1)
    assert python(failure.script).returncode == 1
