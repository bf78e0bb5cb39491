"""What an author says of sizes, and what the engine derives where nothing is said."""

import pytest

import foldspec
from foldspec.definition.cost import STANDARD, cost, cost_at
from foldspec.generation.shrinking import Shrinker
from foldspec.generation.stages import BY_NAME, StandardCases
from helpers import ROWS, declared

TOKENS = 'inputs={"x": Float("B L V"), "labels": Index("B L", below="V")}'
LOSS = "return x.log_softmax(-1).gather(-1, labels[..., None])"


def sizes_in(exercise, *stages):
    cases = StandardCases(exercise, 1)
    return [case.sizes for stage in stages for case in cases.of(BY_NAME[stage])]


def test_a_vocabulary_reaches_real_sizes_unasked():
    assert max(each["V"] for each in sizes_in(declared(LOSS, TOKENS, "x, labels"), "real")) > 2**17


def test_declared_sizes_are_reached_together_or_else_in_turn():
    sizes = 'sizes=[{"B": 2, "L": 64, "V": 5003}, {"B": 2, "L": 1024, "V": 50257}]'
    exercise = declared(LOSS, f"{TOKENS}, {sizes}", "x, labels")
    found = sizes_in(exercise, "real")
    assert {"B": 2, "L": 64, "V": 5003} in found
    assert any(each["L"] == 1024 and each["V"] > 1000 for each in found)
    assert any(each["V"] == 50257 and each["L"] > 10 for each in found)
    assert max(cost_at(exercise.spec.signature, each) for each in found) <= STANDARD


@pytest.mark.parametrize(
    ("axis", "least", "most"), [("least=6, large=512", 6, 4227), ("most=20", 1, 20), ("most=9001", 1, 9001)]
)
def test_least_and_most_are_reached_and_never_passed(axis, least, most):
    exercise = declared("return x.cumsum(1)", f'{ROWS}, axes={{"N": Axis({axis})}}')
    found = [each["N"] for each in sizes_in(exercise, "plain", "degenerate", "medium", "real", "long-calls")]
    assert (min(found), max(found)) == (least, most)
    assert any(rule.startswith("N is at") for rule in exercise.spec.valid_inputs)
    case = StandardCases(exercise, 1).first[0]
    assert Shrinker(exercise, case, lambda _: True, 100).run().sizes == {"B": 1, "N": least}


def test_an_axis_with_every_field_keeps_each():
    exercise = declared("return x + 1", f'{ROWS}, axes={{"N": Axis((4, 7), 40, 512, least=2, long=259)}}')
    assert {each["N"] for each in sizes_in(exercise, "levels")} == {40}
    assert 259 in {each["N"] for each in sizes_in(exercise, "long-calls")}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('sizes=[{"Q": 3}]', "Q is no axis that can be set. Choose from: B, N"),
        ('sizes=[{"N": 1e3}]', "N must be a whole number"),
        ("sizes=[1024]", "list of dicts"),
        ('sizes=[{"N": 99}], axes={"N": Axis(most=50)}', "from 1 to 50"),
        ('axes={"N": Axis(least=9, most=3)}', "most must not be below least"),
        ('axes={"N": Axis(thin=4)}', "a range such as"),
        ('axes={"N": Axis(large=0)}', "from 1 up"),
    ],
)
def test_sizes_that_cannot_be_are_refused(more, message):
    with pytest.raises(foldspec.FoldspecError, match=message):
        declared("return x", f"{ROWS}, {more}")


def test_a_cost_counts_what_the_reference_holds_on_the_way():
    body = "return (x[:, :, None] - x[:, None]).square().sum(-1).topk(min(k, x.shape[1]), largest=False)[0]"
    exercise = declared(body, 'inputs={"x": Float("B N 3")}, options={"k": [30, 2]}', "x, k=30")
    assert cost_at(exercise.spec.signature, {"B": 1, "N": 2000, "k": 30}) >= 3 * 2000**2
    assert max(map(cost, StandardCases(exercise, 1).of(BY_NAME["real"]))) <= STANDARD


def test_a_deep_reference_costs_more_than_a_shallow_one():
    shallow, deep = (declared("return x" + ".sin()" * depth).spec.signature for depth in (1, 120))
    assert cost_at(deep, {"B": 2, "N": 1000}) >= 8 * cost_at(shallow, {"B": 2, "N": 1000})
