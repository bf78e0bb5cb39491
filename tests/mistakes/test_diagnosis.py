import pytest

from helpers import BUCKETS, HEAD, ROOT, doing, edited, mistaken, mistakes


def test_a_mistake_is_named_in_another_style_with_its_convention(fuzz):
    report = fuzz((ROOT / "examples" / "buckets_wrong.py").read_text())
    assert mistakes(report) == {"symmetry-gated-on-entity"}
    assert "AlphaFold 3" in report.diagnosis.hint


@pytest.mark.parametrize(
    ("exercise", "pair"),
    [
        (HEAD, ("tanh-gelu", "sample-variance")),
        (HEAD, ("vocab-bias-missing", "empty-mean-is-nan")),
        (BUCKETS, ("token-ignores-chain", "entity-flag-inverted")),
    ],
)
def test_two_mistakes_are_both_named(fuzz, exercise, pair):
    assert mistakes(fuzz(mistaken(exercise, *pair))) == set(pair)


def test_a_mistake_in_one_branch_gets_its_condition(fuzz):
    report = fuzz(edited(HEAD, "logits + vocab_bias", "logits + vocab_bias * (mode == 'masked')"))
    assert "only when mode is 'causal'" in " ".join(report.observations)


@pytest.mark.parametrize(
    ("exercise", "statement", "observed"),
    [
        (HEAD, "logits = logits * (1 + 0.3 * (logits.dtype == torch.float64))", "only in float64"),
        (HEAD, "embeddings = embeddings + 2 * (embeddings - embeddings.detach())", "only the gradient of embedding"),
        (HEAD, "loss = loss * 1.37", "first output that goes wrong is loss"),
        (HEAD, "raise NotImplementedError", ""),
        (
            BUCKETS,
            "same.calls = getattr(same, 'calls', 0) + 1; embedding = embedding * same.calls",
            "first output that goes wrong is embedding",
        ),
        (BUCKETS, "indices = indices + (len(mask) > 1)", "only when B > 1"),
    ],
)
def test_an_unknown_mistake_gets_no_name_but_what_is_known(fuzz, exercise, statement, observed):
    report = fuzz(doing(exercise, statement))
    assert (report.verdict, report.diagnosis) == ("fail", None)
    assert observed in " ".join(report.observations)


@pytest.mark.parametrize("statement", ["1 / 0", "torch.ones(2) @ torch.ones(3)", "mask.all() or undefined_name"])
def test_a_plain_crash_is_not_taken_for_a_mistake_that_raises(fuzz, statement):
    assert mistakes(fuzz(doing(BUCKETS, statement))) == set()
