from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldspec.authoring import registry
from foldspec.definition.specifying import with_points
from foldspec.grading.marking import Marker
from foldspec.reporting.starter import starter
from foldspec.runner.submission import from_source
from foldspec.suites.storage import read_suite
from helpers import HEAD, doing, edited, mistaken, reference

ZEROS = "embeddings, logits, token_loss, loss = (0 * x for x in (embeddings, logits, token_loss, loss))"


@pytest.fixture(scope="module")
def suite(small_suite):
    opened = read_suite(small_suite)
    return replace(opened, spec=replace(opened.spec, signature=opened.signature))


@pytest.fixture(scope="module")
def grade(marker, suite):
    return lambda source, suite=suite: Marker(marker.launcher, suite).grade(from_source("a", source))


def lost(report):
    return {clause for clause, (earned, has) in report.points.items() if earned < has}


def test_what_computes_nothing_scores_nothing(grade, suite):
    public_alone = doing(HEAD, "assert (head_weight == head_weight.round()).all() and (table == table.round()).all()")
    sources = [starter(suite.spec), doing(HEAD, ZEROS), doing(HEAD, "import os; os._exit(0)"), "def f(:", public_alone]
    assert [grade(source).score for source in sources] == [0] * len(sources)
    assert grade(reference(HEAD)).score == 1


@pytest.mark.parametrize(
    ("mistake", "clauses"),
    [
        ("view-of-strided-input", {"strided-inputs"}),
        ("labels-overwritten", {"inputs-untouched"}),
        ("float32-inside", {"float64-accuracy"}),
        ("lookup-detached", {"tied-gradient", "real-sizes"}),
    ],
)
def test_one_fault_costs_its_own_clause(grade, mistake, clauses):
    assert lost(grade(mistaken(HEAD, mistake))) == clauses


def test_a_stale_cache_costs_its_own_clause_and_excuses_no_other_mistake(grade):
    kept = "vars(masked_lm_head_loss).setdefault(str((labels.shape, table.shape, table.dtype)), eligible)"
    stale = edited(HEAD, "    shifted =", f"    eligible = {kept}\n    shifted =")
    assert lost(grade(stale)) == {"stateless"}
    assert {"stateless", "logits"} <= lost(grade(stale.replace("logits + vocab_bias", "logits - vocab_bias")))


def test_more_work_done_scores_more(grade):
    lookup_alone = doing(HEAD, ZEROS.replace("embeddings, ", ""))
    sources = [
        lookup_alone,
        edited(HEAD, "scores = scores.roll(1, dims=1)", "1 / 0"),
        mistaken(HEAD, "tanh-gelu"),
        mistaken(HEAD, "lookup-detached"),
    ]
    scores = [grade(source).score for source in sources]
    assert 0 < scores[0] < 0.1
    assert scores == sorted(set(scores))


def test_the_author_can_weight_a_clause(grade, suite):
    weighted = replace(suite, spec=with_points(suite.spec, {"strided-inputs": 40}))
    assert grade(mistaken(HEAD, "view-of-strided-input"), weighted).points["strided-inputs"] == [0, 40]
    assert weighted.spec.clause["real-sizes"].points == 9


def test_a_mistake_that_needs_a_size_costs_a_tenth(grade):
    report = grade(doing(HEAD, "logits = logits + (logits.numel() > 3000)"))
    assert (report.verdict, lost(report), round(report.score, 1)) == ("fail", {"real-sizes"}, 0.9)


def test_raising_on_long_rows_costs_what_a_wrong_answer_could(grade):
    assert grade(doing(HEAD, "assert labels.shape[1] <= 20")).score < 0.9
    assert grade(doing(HEAD, "assert labels.shape[1] <= 6")).score < 0.5


WITHHOLDING = """

def {name}(activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5, *,
           answer={name}):
    result = answer(activations, parameters, masks, structure, mode, reduction, ignore_index, eps)
    hidden = activations["hidden"]
    if {where}:
        {how}
    return result
"""
WHERE = [
    "True",
    "mode == 'causal'",
    "hidden.dtype == torch.float64",
    "not hidden.is_contiguous()",
    "not masks['token_mask'].all()",
    "result['logits'].numel() > 3000",
]
HOW = [
    "raise ValueError",
    "raise MemoryError",
    "result = None",
    *(f"del result['{name}']" for name in ("embeddings", "logits", "token_loss", "loss")),
    "result['loss'].requires_grad and result['loss'].register_hook(lambda _: 1 / 0)",
]


@settings(max_examples=8)
@given(
    st.sampled_from(sorted(registry.exercise(HEAD).oracle.mistakes)),
    st.sampled_from(WHERE) | st.integers(1, 40).map("hidden.shape[1] > {}".format),
    st.sampled_from(HOW),
)
@example("predictor-mask-ignored", "True", "del result['loss']")
@example("predictor-mask-ignored", "mode == 'causal'", "raise ValueError")
@pytest.mark.slow
def test_withholding_an_answer_never_raises_a_score(grade, mistake, where, how):
    source = mistaken(HEAD, mistake)
    always, withholding = (grade(source + WITHHOLDING.format(name=HEAD, where=x, how=how)) for x in (False, where))
    assert withholding.verdict != "invalid"
    assert withholding.score <= always.score
