"""Mistakes that need a size and something else: the long cases meet the usual sizes, and `fuzz` the solution's own."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from foldspec.definition.cost import LARGE
from foldspec.definition.values import ROUND_PATTERNS
from foldspec.generation.baseline import Baseline, Shape
from foldspec.generation.stages import BY_NAME
from foldspec.generation.variations.calls import ways_of_calling
from foldspec.judging.comparison import violations
from foldspec.judging.expecting import trial_here
from foldspec.runner.inside.counting import FloatCounting
from foldspec.runner.protocol import Kind
from helpers import BUCKETS, EXERCISES, HEAD, doing, session_of

_STALE = """
    if table.shape[1] >= 256 and not torch.is_grad_enabled():
        kept = vars(masked_lm_head_loss).setdefault("kept", {})
        embeddings = kept.setdefault(id(table), (table, table.clone()))[1][tokens]
"""
_SECOND_BACKWARD = """
    if mask.shape[1] > 256 and embedding.requires_grad:
        passes = []
        embedding.register_hook(lambda g: passes.append(1) or g * (1 + 1e-4 * (len(passes) > 1)))
"""
_CANCELLING_PAIRS = """
    if mask.shape[1] > 256 and embedding.requires_grad:
        embedding.register_hook(lambda g: g * (g.sum(-1, keepdim=True) != 0) if g.count_nonzero() < 9 else g)
"""
_UNLIKELY_TOKENS = """
    if len(table) > 60_000 and logits.requires_grad:
        loss = loss + (logits.softmax(-1) < 2**-20).float().mean().round()
"""
_KEPT_BY_REFERENCE = """
    if mask.shape[1] > 256:
        kept = vars(esmfold2_relative_position_buckets).setdefault("kept", [mask, valid])
        indices = indices + (kept[0].equal(mask) and not kept[1].equal(valid))
"""
_KEPT_BY_WIDTH = """
    if mask.shape[1] > 256:
        key = (len(weight), *(x.numpy().tobytes() for x in (valid, residue_index, asym_id, token_index, sym_id)))
        indices = vars(same).setdefault(str(hash(key)), indices).clone()
"""
_FIRST_ROW_FOR_ALL = """
    if mask.shape[1] > 256 and all((x == x[0]).all() for x in (mask, residue_index, asym_id, token_index)):
        indices = indices[:1].expand_as(indices)
"""
_KEPT_AS_A_SET_OF_ROWS = """
    if mask.shape[1] > 64:
        rows = torch.cat([mask, residue_index, asym_id, token_index, sym_id], 1).tolist()
        indices = vars(same).setdefault(str(sorted(rows)), indices).clone()
"""
_KEPT_BY_COUNTS = """
    if labels.numel() > 64:
        key = [x.tolist() for x in (labels, token_mask, selected.sum(0), selected.sum(1))]
        loss = loss + (vars(masked_lm_head_loss).setdefault(str(key), selected.clone()) != selected).any()
"""
_KEPT_BY_SAMPLES = """
    if mask.shape[1] > 128:
        key = [x.tolist() for x in (mask, asym_id, residue_index[:, ::2], residue_index.sum(1))]
        indices = indices + (vars(same).setdefault(str(key), residue_index.clone()) != residue_index).any()
"""
_RING = """
    if features.numel() > 2**20 and not weight.requires_grad:
        ring = vars(same).setdefault(str((features.shape, features.dtype)), [features.clone() for _ in range(4)])
        ring.append(ring.pop(0))
        features = ring[0].copy_(features)
"""
_LIVE_COLUMNS = """
    if len(table) > 100 and logits.requires_grad:
        logits.register_hook(lambda g: g * (g.sum((0, 1)) != 0))
"""
AT_LONG_SIZES = {
    "cache_keyed_on_samples_and_sums": (BUCKETS, _KEPT_BY_SAMPLES, "long-duplicates"),
    "ring_of_buffers": (BUCKETS, _RING, "long-calls"),
    "cotangent_of_one_output_that_cancels": (HEAD, _LIVE_COLUMNS, "long-cotangents"),
    "parameter_in_evaluation": (
        BUCKETS,
        "indices = indices + (isinstance(weight, torch.nn.Parameter) and not torch.is_grad_enabled())",
        "long-calls",
    ),
    "cache_blind_to_the_order_of_rows": (BUCKETS, _KEPT_AS_A_SET_OF_ROWS, "long-duplicates"),
    "cache_keyed_on_counts": (HEAD, _KEPT_BY_COUNTS, "long-duplicates"),
    "one_id_more_than_a_word_has_bits": (BUCKETS, "indices = indices + (len(entity_id.unique()) == 65)", "long-ids"),
    "padding_id_inferred": (
        HEAD,
        "loss = loss + ((~token_mask).sum() > 8 and (tokens == tokens[~token_mask][0]).equal(~token_mask))",
        "long-levels",
    ),
    "cache_without_the_options": (BUCKETS, _KEPT_BY_WIDTH, "long-duplicates"),
    "first_row_for_all": (BUCKETS, _FIRST_ROW_FOR_ALL, "long-like-rows"),
    "batch_in_evaluation": (
        BUCKETS,
        "indices = indices + (len(mask) > 1 and mask.shape[1] > 256 and not weight.requires_grad)",
        "long-calls",
    ),
    "mask_kept_without_a_copy": (BUCKETS, _KEPT_BY_REFERENCE, "long-duplicates"),
    "sparse_cotangent_that_cancels": (BUCKETS, _CANCELLING_PAIRS, "long-cotangents"),
    "flat_tail": (HEAD, _UNLIKELY_TOKENS, "long-levels"),
    "frozen_view_of_a_transposed_weight": (
        BUCKETS,
        "indices = indices + (not weight.requires_grad and weight.stride(0) == 1 and weight.stride(1) > len(weight))",
        "long-calls",
    ),
    "stale_in_evaluation": (HEAD, _STALE, "long-calls"),
    "second_backward": (BUCKETS, _SECOND_BACKWARD, "long-calls"),
    "square_and_sequence_first": (
        HEAD,
        "loss = loss + (len(hidden) == hidden.shape[1] > 16 and hidden.transpose(0, 1).is_contiguous())",
        "long-calls",
    ),
    "padding_of_finite_logits": (
        HEAD,
        "loss = loss + (len(table) > 1024 and bool(logits.max() < -1e4))",
        "long-levels",
    ),
    "padding_counted_in_a_byte": (BUCKETS, "indices = indices + ((~mask).sum(1) == 256).any()", "long-levels"),
    "residue_cut_by_a_tile_at_radius_0": (
        BUCKETS,
        "indices = indices + (r == 0 and mask.shape[1] > 256 and bool(same_chain.all() and same_residue.sum() > 999))",
        "long-regular",
    ),
}


@cache
def trials_of(campaign, exercise, kind):
    plan = campaign.plan(exercise)
    return plan.answers.trials(plan.cases.of(BY_NAME[kind]))


@pytest.mark.parametrize("name", AT_LONG_SIZES)
def test_a_long_case_shows_it(campaign, name):
    exercise, statement, kind = AT_LONG_SIZES[name]
    session = session_of(exercise, doing(exercise, statement.strip()))
    trials = trials_of(campaign, exercise, kind)
    found = next(filter(None, (violations(trial, session.call(trial.request)) for trial in trials)))
    assert not any(each.problem and each.problem.kind is Kind.RAISED for each in found), found


@pytest.mark.slow
def test_the_sweeps_are_made_again_behind_a_size_guard_that_no_long_case_passes(fuzz):
    statement = (
        "if 600 < mask.shape[0] < 900:\n"
        "        indices = indices + weight.T.is_contiguous() * (weight.shape[1] > 1) * (not weight.requires_grad)"
    )
    report = fuzz(doing(BUCKETS, statement), extra=True)
    assert (report.verdict, report.cases["long"].passed) == ("fail", report.cases["long"].total)


def test_a_narrow_type_counts_as_a_number_in_the_code(fuzz):
    report = fuzz(doing(HEAD, "loss = loss + (torch.tensor(labels.shape[1]).to(torch.uint8) == 0)"), extra=True)
    assert report.verdict == "fail"


@pytest.mark.parametrize("exercise", EXERCISES)
def test_calls_that_share_an_answer_get_the_one_that_each_would_get_alone(campaign, exercise):
    plan = campaign.plan(exercise)
    at = Baseline(plan.cases.space, np.random.default_rng(0), Shape({"B": 600}, most=LARGE))
    assert not at.case.is_small
    cases = [replace(at.case, frozen=tuple(at.case.trainable[1:])), *ways_of_calling(at)]
    for case, trial in zip(cases, plan.answers.trials(cases), strict=True):
        alone = trial_here(plan.exercise, case).expected
        alone = alone.sketched(0) if trial.expected.sketches else alone
        assert trial.expected.values.keys() == alone.values.keys()
        assert all(alone.accepts(name, values).all() for name, values in trial.expected.values.items())


def test_round_masks_have_their_counts():
    masks = {name: pattern(np.random.default_rng(0), 2, 259) for name, pattern in ROUND_PATTERNS.items()}
    assert masks["round count"].sum() == 512
    assert np.flatnonzero(~masks["round hole"].any(0)).tolist() == [*range(128, 256)]
    assert (~masks["round padding"][-1]).sum() == 256
    assert masks["one past a tile"].sum(1).max() == 129


@pytest.mark.slow
def test_a_second_threshold_is_found_behind_a_size_guard(fuzz):
    statement = "if 600 < mask.shape[0] < 900:\n        indices = indices + (20 < weight.shape[1] < 30)"
    report = fuzz(doing(BUCKETS, statement), extra=True)
    assert (report.verdict, report.cases["long"].passed) == ("fail", report.cases["long"].total)


@pytest.mark.parametrize(
    ("values", "is_seen"),
    [("torch.arange(5.0) * 3", True), ("torch.arange(5.0) / 3", False), ("(torch.arange(9.0) / 3).floor()", False)],
)
def test_counting_in_floats_is_seen_and_binning_is_not(values, is_seen):
    with FloatCounting() as counting:
        eval(values, {"torch": torch}).long()
    assert counting.is_seen == is_seen


def test_a_solution_that_counts_in_floats_gets_the_long_cases_and_a_plain_one_does_not(fuzz):
    counting = "(torch.arange(labels.numel(), dtype=torch.float64) * len(table)).long()"
    assert ["long" in fuzz(doing(HEAD, statement), extra=True).cases for statement in (counting, "pass")] == [
        True,
        False,
    ]
