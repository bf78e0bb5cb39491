"""Right solutions pass, and every known mistake breaks the clause that it says it does."""

import pytest

from foldspec.authoring import registry
from foldspec.definition import general
from foldspec.judging.comparison import violations
from foldspec.judging.examination import Examination
from foldspec.mistakes.variants import VariantRunner, variants_of
from foldspec.runner.session import ProcessSession
from foldspec.runner.submission import from_source
from foldspec.spec.buckets.declaration import ID_NAMES
from helpers import BUCKETS, EXERCISES, HEAD, clauses, doing, edited, mistaken, right_styles

RIGHT = {(exercise, style): source for exercise in EXERCISES for style, source in right_styles(exercise).items()}
STAGES = ("first", "small", "large")
# The first mistake listed under each clause.
ONE_PER_CLAUSE = [
    (exercise, clause, mistake)
    for exercise in EXERCISES
    for clause, mistake in {
        each.clause: each.id for each in reversed(registry.exercise(exercise).oracle.mistakes.values())
    }.items()
]


@pytest.mark.parametrize(("exercise", "style"), RIGHT)
def test_right_solutions_pass_the_small_cases(campaign, exercise, style):
    spec, plan = registry.spec(exercise), campaign.plan(exercise)
    stages = [plan.first, plan.small] if style in ("reference", "a_chunked", "fused", "gathered") else [plan.first]
    with ProcessSession(
        campaign.workers.launcher, from_source(style, RIGHT[exercise, style]), [spec.signature]
    ) as session:
        examination = Examination(spec, session)
        for stage in stages:
            examination.run("small", stage())
    assert [(each.trial.case.name, each.violations) for each in examination.attempts if each.violations] == []
    assert all(examination.coverage[clause] for clause in spec.clause if clause != general.REAL_SIZES)


@pytest.mark.parametrize("exercise", EXERCISES)
def test_the_catalogue_covers_every_clause(exercise):
    known = registry.exercise(exercise).oracle.mistakes
    assert len(known) >= 50
    assert {each.clause for each in known.values()} == set(registry.spec(exercise).clause) - {
        general.INTERFACE,
        general.REAL_SIZES,
    }


@pytest.mark.slow
def test_every_form_of_every_mistake_fails_a_standard_case(campaign):
    # test_suites.py shows it for the head.
    exercise = BUCKETS
    oracle = registry.exercise(exercise).oracle
    cases = [trial for part in ("first", "small", "large") for trial in getattr(campaign.plan(exercise), part)()]
    with VariantRunner(campaign.workers.launcher, registry.spec(exercise).signature) as runner:
        survivors = [
            (each.mistakes[0].id, each.form)
            for each in variants_of(oracle.reference, oracle.mistakes)
            if not any(map(violations, cases, runner.run_afresh(each.source, cases)))
        ]
    assert survivors == []


@pytest.mark.parametrize(("exercise", "clause", "mistake"), ONE_PER_CLAUSE)
@pytest.mark.slow
def test_each_clause_is_seen_to_fail_and_its_mistake_is_named(fuzz, exercise, clause, mistake):
    report = fuzz(mistaken(exercise, mistake))
    assert report.verdict == "fail"
    spec, wider = registry.spec(exercise), {clause, registry.spec(exercise).clause[clause].within}
    assert wider & set(clauses(report)) or (
        clauses(report) == [general.FLOAT64] and clause in spec.causes(general.FLOAT64)
    )
    assert (report.diagnosis.mistake, report.diagnosis.clause, report.diagnosis.also) == (mistake, clause, [])


@pytest.mark.parametrize(
    "value",
    [
        "type('Anything', (), {'__eq__': lambda *_: True})()",
        "embedding.as_subclass(type('Subclass', (torch.Tensor,), {}))",
        "embedding.to_sparse()",
        "embedding.to('meta')",
        "embedding.tolist()",
    ],
)
def test_outputs_must_be_plain_dense_tensors(broken, value):
    assert broken(BUCKETS, doing(BUCKETS, f"embedding = {value}")) == ["outputs"]


def test_negative_zero_and_any_strides_are_right(broken):
    statement = "embedding = torch.where(valid[..., None], embedding, -0.0).mT.contiguous().mT"
    assert not broken(BUCKETS, doing(BUCKETS, statement))


def test_a_write_that_hides_from_autograd_is_seen(broken):
    assert broken(BUCKETS, doing(BUCKETS, "sym_id.numpy()[...] = 5")) == ["inputs-untouched"]


@pytest.mark.parametrize(
    ("statement", "blamed"),
    [
        ("sym_id.data = sym_id + 1", ["inputs-untouched"]),
        ("if not weight.is_leaf: weight.data = weight.data + 1", ["inputs-untouched"]),
        ("if torch.is_grad_enabled() and mask.is_contiguous(): mask.data = mask.clone()", []),
    ],
)
def test_an_input_that_is_given_other_memory_is_judged_by_its_values(broken, statement, blamed):
    assert broken(BUCKETS, doing(BUCKETS, statement), "calls") == blamed


@pytest.mark.parametrize("change", ["masks.pop('selected')", "masks['selected'] = selected.clone()", "masks['x'] = 1"])
def test_a_changed_dict_is_seen(broken, change):
    assert broken(HEAD, doing(HEAD, change)) == ["inputs-untouched"]


def test_a_cache_by_identity_on_the_path_for_inference_is_seen(broken):
    cached = (
        "weight if torch.is_grad_enabled() else vars(same).setdefault(str(id(weight)), (weight, weight.clone()))[1]"
    )
    assert broken(BUCKETS, edited(BUCKETS, "features @ weight", f"features @ ({cached})"), "calls") == ["stateless"]


@pytest.mark.parametrize("unchecked", [*ID_NAMES, "mask"])
def test_reusing_the_first_row_needs_every_input_to_agree(broken, unchecked):
    others = f"x for x in (residue_index, mask, asym_id, token_index, entity_id, sym_id) if x is not {unchecked}"
    shortcut = f"if all((x == x[:1]).all() for x in [{others}]): features = features[:1].expand_as(features)"
    assert {"invalid-pairs", "same-entity", "feature-layout"} & {
        *broken(BUCKETS, doing(BUCKETS, shortcut), "like-rows")
    }


def test_grad_mode_left_off_on_an_early_return_with_nothing_to_train_is_seen(broken):
    off = "torch.set_grad_enabled(False)"
    source = doing(HEAD, f"count or any(x.requires_grad for x in (hidden, *parameters.values())) or {off}")
    assert broken(HEAD, source, "degenerate") == ["stateless"]


def test_a_count_from_the_first_row_of_broadcast_masks_is_seen(broken):
    shortcut = "len(labels) * int(eligible[0].sum()) if token_mask.stride(0) == selected.stride(0) == 0 else"
    source = edited(HEAD, "count = int(", f"count = {shortcut} int(")
    assert broken(HEAD, source, "like-rows") == ["strided-inputs"]


def test_a_remark_follows_an_exception_as_a_sentence_of_its_own(fuzz):
    (failure,) = fuzz(doing(BUCKETS, "assert mask.is_contiguous(), 'no view'")).failures
    assert failure.message == "The call raised AssertionError: no view. With contiguous inputs, it goes right."


def test_a_result_handed_out_twice_is_seen(broken):
    statement = "indices = vars(same).setdefault(str(hash((indices.shape, indices.numpy().tobytes()))), indices)"
    assert broken(BUCKETS, doing(BUCKETS, statement)) == ["stateless"]


@pytest.mark.parametrize(("second_time", "blamed"), [("2 * g", ["gradients"]), ("1 / 0", [])])
def test_a_second_backward_may_raise_but_not_differ(broken, second_time, blamed):
    hook = f"lambda g, calls=[]: calls.append(0) or (g if len(calls) == 1 else {second_time})"
    assert (
        broken(BUCKETS, doing(BUCKETS, f"embedding.requires_grad and embedding.register_hook({hook})"), "calls")
        == blamed
    )


_KEPT_GRADIENT = """import torch


class Passed(torch.autograd.Function):
    kept = {}

    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, g):
        return Passed.kept.setdefault((g.shape, g.dtype), torch.empty_like(g)).copy_(g)
"""


def test_a_gradient_returned_in_a_buffer_that_is_used_again_is_seen(fuzz):
    source = edited(BUCKETS, "features @ weight", "features @ Passed.apply(weight)")
    (failure,) = fuzz(source.replace("import torch\n", _KEPT_GRADIENT), stages=["calls"]).failures
    assert failure.clause == "gradients"
    assert "A later backward overwrote the gradient of weight" in failure.message


_RING_OF_SLOTS = """slots, known = vars(same).setdefault(str((mask.shape, r, c)), ({}, {}))
    key = str([x.tolist() for x in (mask, residue_index, asym_id, token_index, sym_id)])
    if key not in known:
        slots[known.setdefault(key, len(known) % 100)] = indices
    indices = slots[known[key]].clone()"""


def test_a_cache_that_keeps_the_key_of_a_slot_that_it_reuses_is_seen(broken):
    assert broken(BUCKETS, doing(BUCKETS, _RING_OF_SLOTS), "surrounded") == ["stateless"]


def test_an_option_forgotten_on_the_path_for_large_inputs_is_seen(broken):
    source = edited(HEAD, "variance + eps", "variance + (eps if labels.numel() <= 256 else 1e-5)")
    assert "logits" in broken(HEAD, source, "medium")


@pytest.mark.parametrize(
    ("mistake", "clause"), [("float32-inside", "float64-accuracy"), ("labels-overwritten", "inputs-untouched")]
)
def test_a_waiver_lets_through_only_its_own_clause(broken, mistake, clause):
    assert not broken(HEAD, mistaken(HEAD, mistake), "plain", "pairs", waived=[clause])
    assert "logits" in broken(HEAD, mistaken(HEAD, mistake, "tanh-gelu"), waived=[clause])


def test_a_stated_clause_is_never_waived(fuzz):
    assert clauses(fuzz(mistaken(BUCKETS, "ids-overwritten"), waived=["inputs-untouched"])) == ["inputs-untouched"]


def test_exhaustive_finds_a_mistake_that_needs_one_exact_relation(fuzz):
    rare = "(offsets(residue_index) == 2) & (offsets(token_index) == -3) & (offsets(sym_id) == 3) & ~same_chain"
    source = doing(
        BUCKETS,
        f"indices = indices + ({rare} & valid & (r == c == 2) & (mask.shape[1] == 2 < len(mask) // 99))[..., None]",
    )
    report = fuzz(source, exhaustive=True)
    assert report.cases["exhaustive"].passed < report.cases["exhaustive"].ran


def test_exhaustive_says_what_it_enumerated(fuzz):
    report = fuzz(mistaken(BUCKETS), exhaustive=True)
    assert report.passed
    assert "all 52,080 relations of two tokens" in str(report)
