"""Mistakes that need a size or a combination are caught and explained."""

import re
from dataclasses import replace

import pytest
from hypothesis import given

import faults
import foldspec
from foldspec.generation.user_sizes import check_sizes, parse_sizes
from foldspec.generators import bucket_cases, head_cases
from foldspec.spec.head.examples import EXAMPLES
from helpers import BUCKETS, HEAD, clauses, cli, doing, edited, function_of, mistaken, reference, write

OBSERVED = {
    "means_of_pieces": ("reduction", "more than 1,024 positions (B x L > 1,024)"),
    "unscaled_blocks": ("token-loss", "more than 4,096 ids in the vocabulary"),
    "last_chunk_alone": ("tied-gradient", "more than 512 positions (B x L > 512)"),
    "ids_in_16_bits": ("lookup", "more than 32,768 ids"),
    "frozen_with_hidden": ("gradients", "only when hidden needs no gradient"),
    "last_stride_alone": ("strided-inputs", "With contiguous inputs, it goes right"),
    "kept_from_inference": ("stateless", "the same call goes right"),
    "columns_in_half_precision": ("feature-layout", "features["),
    "rows_past_a_tile": ("embedding", "more than 512 tokens in a row"),
    "gradient_of_a_sum": ("gradients", "gradient that reaches an output is not contiguous"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", faults.AT_SIZE)
def test_a_standard_case_shows_it_and_the_report_says_what_it_needs(fuzz, name):
    report, (clause, needs) = fuzz(faults.AT_SIZE[name][1], large="all"), OBSERVED[name]
    assert (report.verdict, "aimed" in report.cases) == ("fail", False)
    assert clause in clauses(report)
    assert needs in " ".join(str(report).split())
    assert not re.search("eps|ignore_index|mode", " ".join(report.observations)), "a condition that is false"


@pytest.mark.parametrize(
    ("exercise", "statement"),
    [
        (HEAD, "loss = loss + (labels.shape[1] == 777)"),
        (HEAD, "loss = loss + (labels.numel() == 600 and len(labels) > 1)"),
        (HEAD, "loss = loss + (ignore_index == -4321)"),
        (BUCKETS, "indices = indices.short().long()"),
        (BUCKETS, "indices = indices + (offsets(sym_id) == 9999)[..., None]"),
        (
            BUCKETS,
            "if mask.shape[1] > 20:\n        if (token_index == torch.arange(mask.shape[1])).all():\n"
            "            if not mask[:, -17:].any():\n                indices = indices + 1",
        ),
    ],
    ids=["axis", "product", "option", "narrow type", "id", "branch"],
)
@pytest.mark.slow
def test_the_candidates_own_numbers_and_branches_are_aimed_at(fuzz, exercise, statement):
    assert fuzz(doing(exercise, statement), extra=True).verdict == "fail"


def test_a_pass_gives_the_largest_sizes_and_the_lines_that_never_ran(fuzz):
    source = doing(BUCKETS, "if weight.is_cuda:\n        raise NotImplementedError")
    report = fuzz(source)
    line = source.splitlines().index("        raise NotImplementedError") + 1
    assert (report.passed, report.never_ran) == (True, [f"solution.py, line {line}"])
    assert "N=138" in str(report)


def test_equal_values_with_zeros_of_both_signs_are_not_a_write():
    case = EXAMPLES["worked-example"].with_arrays(head_bias=[0.0, -0.0], norm_bias=[-0.0, 0.0])
    for layout in ("shared", "expanded"):
        laid_out = replace(case, layouts=dict.fromkeys(["head_bias", "norm_bias"], layout))
        foldspec.assert_matches(function_of(HEAD, reference(HEAD)), laid_out)


def test_a_users_own_sizes_are_tried(fuzz):
    source = doing(HEAD, "loss = loss + (str(tuple(logits.shape)) == '(5, 333, 77)')")
    assert fuzz(source, sizes=parse_sizes("B=5, l = 333,V=77", "BLCV")).cases["own sizes"].passed == 0


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("B=0", "whole number from 1 up"),
        ("B", "whole number"),
        ("L=1e3", "whole number"),
        ("Q=3", "Q is no axis"),
        ("B=2,b=3", "given twice"),
        ("N=3", "none of these axes"),
        ("V=1", "at least 2"),
        ("B=4096,L=4096,C=9", "hidden would have 150,994,944 elements|embeddings would have 150,994,944 elements"),
    ],
)
def test_sizes_that_cannot_be_tried_say_why(campaign, size, message):
    with pytest.raises(foldspec.FoldspecError, match=message):
        check_sizes(campaign.plan(HEAD).cases.space, parse_sizes(size, "BLCVN"))


def test_a_bad_size_is_a_fault_of_usage():
    done = cli("fuzz", write("right.py", reference(HEAD)), "--size", "B=four")
    assert (done.returncode, done.stdout) == (2, "")


@given(head_cases() | bucket_cases())
def test_assert_matches_accepts_the_reference(case):
    foldspec.assert_matches(function_of(case.signature.name, reference(case.signature.name)), case)


def test_assert_matches_compares_gradients():
    wrong = function_of(HEAD, edited(HEAD, "table[tokens]", "table.detach()[tokens]"))
    with pytest.raises(AssertionError, match=r"(?s)tied-gradient.*embedding.grad\[0, 0\]"):
        foldspec.assert_matches(wrong, EXAMPLES["tied-gradient"])


def test_assert_matches_never_passes_a_case_that_is_ill_conditioned():
    case = EXAMPLES["stages"].with_arrays(head_bias=[1e50] * 3)
    with pytest.raises(foldspec.FoldspecError, match="rounding alone"):
        foldspec.assert_matches(function_of(HEAD, mistaken(HEAD, "tanh-gelu")), case)
