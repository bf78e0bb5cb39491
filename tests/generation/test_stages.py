"""The standard cases are what docs/cases.md says."""

import subprocess
import sys
from itertools import combinations, pairwise, permutations, product
from math import prod

import numpy as np
import pytest
from hypothesis import strategies as st

from foldspec.authoring import registry
from foldspec.definition import tensors
from foldspec.definition.calls import with_layouts
from foldspec.definition.case import COTANGENT
from foldspec.definition.cost import STANDARD, cost
from foldspec.definition.generator import Factor, constants
from foldspec.definition.packing import Cycle
from foldspec.definition.validity import validate
from foldspec.fuzzing.constants import Constants
from foldspec.generation import shapes
from foldspec.generation.covering import CoveringArray
from foldspec.generation.drawing import draw, draw_each
from foldspec.generation.space import space_of
from foldspec.generation.stages import BY_NAME, StandardCases
from helpers import BUCKETS, EXERCISES, HEAD, write


def factor(name, count, **traits):
    return Factor(name, constants({f"{name}{level}": level for level in range(count)}), **traits)


def met(rows):
    return {pair for row in rows for pair in combinations(sorted(row.items()), 2)}


def test_a_covering_array_has_every_pair_in_few_rows():
    factors = [factor(name, count) for name, count in zip("abcde", (5, 4, 4, 3, 2), strict=True)]
    rows = list(CoveringArray(factors, np.random.default_rng(0)).rows_until_covered())
    assert len(met(rows)) == sum(len(x.levels) * len(y.levels) for x, y in combinations(factors, 2))
    assert len(rows) <= 28


def test_a_row_with_a_masking_level_counts_for_that_level_alone():
    factors = [factor("a", 3, masking=["a2"]), factor("b", 3), factor("c", 3)]
    rows = list(CoveringArray(factors, np.random.default_rng(0)).rows_until_covered())
    assert len({(row["b"], row["c"]) for row in rows if row["a"] != "a2"}) == 9


@pytest.mark.parametrize("exercise", EXERCISES)
def test_cases_are_valid_and_cover_every_clause(campaign, exercise):
    spec, standard, first = (
        registry.spec(exercise),
        campaign.plan(exercise).cases,
        list(campaign.plan(exercise).first()),
    )
    cases = [validate(spec, case) for case in (*standard.first, *standard.small, *standard.large, *standard.long)]
    assert len({case.name for case in cases}) == len(cases)
    assert set().union(*(trial.clauses for trial in first)) | {"real-sizes"} == set(spec.clause)
    assert any(later.has_the_sizes_of(earlier) for earlier, later in pairwise(first))
    for name, axis in registry.exercise(exercise).generator.axes.items():
        assert min(case.sizes[name] for case in cases) == axis.least


@pytest.mark.parametrize("exercise", EXERCISES)
def test_large_cases_meet_every_pair_of_broad_levels(campaign, exercise):
    space = space_of(registry.exercise(exercise))
    seen = met(case.levels for case in campaign.plan(exercise).cases.large if case.kind == "large")
    for x, y in combinations(sorted([*space.growth, *space.common], key=lambda each: each.name), 2):
        narrow = {*x.masking, *x.expensive}, {*y.masking, *y.expensive}
        for a, b in product(x.levels.keys() - set(x.low_priority), y.levels.keys() - set(y.low_priority)):
            assert ((x.name, a), (y.name, b)) in seen or (a in narrow[0] and b in narrow[1])


@pytest.mark.parametrize(
    ("exercise", "least"), [(HEAD, {"B": 1024, "L": 2**13, "C": 4096, "V": 50257}), (BUCKETS, {"N": 768, "C": 1024})]
)
def test_large_cases_reach_real_sizes(campaign, exercise, least):
    large = campaign.plan(exercise).cases.large
    assert all(max(case.sizes[axis] for case in large) >= size for axis, size in least.items())


def test_calls_have_every_frozen_set_and_every_order_of_axes(campaign):
    cases = campaign.plan(HEAD).cases.small
    assert len({frozenset(case.frozen) for case in cases if case.cotangents}) == 2**7 - 1
    orders = {"permuted-" + "".join(order) for order in permutations("012")} - {"permuted-012", "permuted-210"}
    for name in ("hidden", COTANGENT + "logits"):
        assert {case.layouts.get(name) for case in cases} >= {*orders, "transposed", "offset", "expanded"}


@pytest.mark.parametrize("exercise", EXERCISES)
def test_tensors_hold_their_values_in_every_layout(campaign, exercise):
    cases = campaign.plan(exercise).cases
    for case in (case for case in cases.first + cases.small if case.strided_inputs):
        arguments = case.arguments()
        for field in case.signature.inputs:
            tensor = arguments.get(field.group, arguments)[field.name]
            assert np.array_equal(tensor.detach().numpy(), case[field.name])
            assert tensor.requires_grad == (field.name in case.tracked)


def test_a_seed_fixes_the_cases_whatever_the_caller_has_imported():
    write("constants.py", "NUMBERS = [3, 5, 17, 1234, 99999, 0.25]")
    summary = "[(x.sizes, x.options, float(x['hidden'].sum())) for x in StandardCases(exercise(HEAD), seed).first]"
    imports = "from foldspec.authoring.registry import exercise\nfrom foldspec.generation.stages import StandardCases"
    write("caller.py", f"import constants\n{imports}\nHEAD, seed = {HEAD!r}, 7\nprint({summary})")
    names = {"StandardCases": StandardCases, "exercise": registry.exercise, "HEAD": HEAD}
    here, other = (str(eval(summary, names | {"seed": seed})) for seed in (7, 8))
    assert subprocess.check_output([sys.executable, "caller.py"], text=True).strip() == here != other


@pytest.mark.parametrize("layout", ["", "transposed", "sliced", "permuted-102", "transposed-padded"])
def test_other_contents_are_all_but_the_ends_reversed_in_any_layout(layout):
    tensor = tensors.tensor_of(np.arange(24).reshape(2, 3, 4), layout)
    tensors.reorder({"x": tensor})
    assert tensor.flatten().tolist() == [0, *range(22, 0, -1), 23]


def test_an_expanded_input_still_varies_along_its_other_axis():
    space = space_of(registry.exercise(BUCKETS))
    case = space.case(np.random.default_rng(0), space.baseline, {"B": 2, "N": 3}).with_arrays(
        mask=[[1, 1, 1], [1, 0, 1]]
    )
    assert with_layouts(case, {"mask": "expanded"}, 0)["mask"].tolist() == [[1, 0, 1], [1, 0, 1]]
    assert with_layouts(case, {"mask": "expanded"}, 1)["mask"].tolist() == [[1, 1, 1], [0, 0, 0]]


def test_some_cotangent_has_rows_whose_maximum_is_zero_and_some_whose_minimum_is(campaign):
    rows = [case.cotangents["logits"] for case in campaign.plan(HEAD).cases.small if "logits" in case.cotangents]
    for sign in (1, -1):
        assert any((((sign * each).max(-1) == 0) & each.any(-1)).mean() > 0.5 for each in rows)


def test_the_tiles_of_long_biases_differ():
    space = space_of(registry.exercise(HEAD))
    case = space.case(np.random.default_rng(0), space.baseline, {"C": 512, "V": 5000})
    assert case["head_bias"][256:].mean() - case["head_bias"][:256].mean() > 0.5
    assert case["vocab_bias"].argmax() == 4999


def test_an_edit_leaves_a_large_input_that_it_does_not_touch_packed():
    space = space_of(registry.exercise(HEAD))
    case = space.case(np.random.default_rng(0), space.baseline, {"C": 300})
    edited = case.with_arrays(head_bias=0 * case["head_bias"]).with_dtype("float32")
    assert isinstance(edited.stored["head_weight"], Cycle)
    assert np.array_equal(edited["head_weight"], case["head_weight"].astype(np.float32))


@pytest.mark.parametrize("seed", range(8))
def test_a_product_of_axes_is_aimed_at_its_number_exactly(seed):
    constants = Constants(space_of(registry.exercise(HEAD)), np.random.default_rng(seed), 10**6)
    assert constants.at_size(("B", "L"), 600)["labels"].size == 600


@pytest.mark.parametrize("exercise", EXERCISES)
def test_nothing_hides_a_real_size_and_none_passes_the_limit(campaign, exercise):
    cases = campaign.plan(exercise).cases
    real = [case for case in cases.large + cases.long if case.kind in ("real", "largest")]
    assert {case.levels["values" if exercise == HEAD else "float values"] for case in real} == {"ordinary"}
    assert not any(case.aliases or case.layouts for case in real)
    assert STANDARD / 2 < max(map(cost, cases.large + cases.long)) <= STANDARD


def test_some_float32_output_has_more_elements_than_float32_counts(campaign):
    cases = campaign.plan(HEAD).cases.long
    assert max(prod(case.output_shapes["logits"]) for case in cases if case.dtype == "float32") > 2**24


def test_a_new_row_or_rule_redraws_no_other():
    def summary(cases):
        return [(case.sizes, case["hidden"].sum()) for case in cases]

    stage, cases = BY_NAME["calls"], StandardCases(registry.exercise(HEAD), 3)
    alone = summary(StandardCases(registry.exercise(HEAD), 3).of(stage))
    assert summary(case for case in cases.small if case.kind == stage.name) == alone
    assert summary(cases.of(stage._replace(rules=[shapes.medium, *stage.rules])))[-len(alone) :] == alone


def test_constant_levels_are_drawn_as_a_tuple_of_them_would_be():
    strategies = [st.just("a"), st.integers(0, 10**6), st.just(2).map(str), st.floats(0, 1)]
    together = draw(st.tuples(*strategies), np.random.default_rng(3))
    assert draw_each(strategies, np.random.default_rng(3)) == list(together)


def test_a_new_model_is_tried_with_its_scale_frozen_and_its_biases_trained():
    def is_wanted(case):
        is_new = (case["norm_weight"] == 1).all() and not case["norm_bias"].any()
        return is_new and "norm_weight" not in case.differentiated and "norm_bias" in case.differentiated

    assert any(map(is_wanted, StandardCases(registry.exercise(HEAD), 1).of(BY_NAME["special"])))
