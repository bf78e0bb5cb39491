import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis.errors import InvalidArgument

from foldspec.authoring import registry
from foldspec.definition.validity import validate
from foldspec.generators import bucket_cases, chain_layouts, head_cases, ignore_patterns, selections, token_masks
from helpers import BUCKETS, HEAD

PATIENT = settings(max_examples=2000, derandomize=True, database=None)


@given(head_cases() | bucket_cases())
def test_drawn_cases_are_valid_and_their_tensors_hold_their_values(case):
    validate(registry.spec(case.signature.name), case)
    arguments = case.arguments()
    for field in case.signature.inputs:
        tensor = arguments.get(field.group, arguments)[field.name]
        assert np.array_equal(tensor.detach().numpy(), case[field.name])


@pytest.mark.parametrize("wanted", [[1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1], [0, 0, 0]])
@pytest.mark.parametrize("strategy", [token_masks, selections])
def test_masks_reach_every_kind(strategy, wanted):
    assert find(strategy(batch=1, length=3), lambda mask: mask.tolist() == [wanted], settings=PATIENT).dtype == bool


@pytest.mark.parametrize("index", [-100, -1, 5, 6])
def test_ignore_patterns_reach_both_sides_of_the_vocabulary(index):
    patterns = ignore_patterns(batch=1, length=2, vocabulary=5)
    assert find(patterns, lambda drawn: drawn[0] == index and drawn[1].all(), settings=PATIENT)[1].shape == (1, 2)


def test_chain_layouts_shrink_to_the_smallest_complex():
    layout = find(chain_layouts(), lambda drawn: len(np.unique(drawn["asym_id"])) > 1, settings=PATIENT)
    assert layout["asym_id"].tolist() == [[0, 1]]


def test_strategies_validate_their_options():
    with pytest.raises(InvalidArgument, match="length=0"):
        token_masks(batch=1, length=0)


def test_head_enumeration_holds_every_pattern_in_every_setting():
    rows = {
        (case.option("mode"), case.option("reduction"), *map(bytes, row))
        for case in registry.exercise(HEAD).generator.exhaustive(np.random.default_rng(0)).cases
        for row in zip(case["token_mask"], case["selected"], case["labels"] == -100, strict=True)
    }
    assert len(rows) == 4 * sum(8**length for length in range(1, 5))


def test_bucket_enumeration_holds_every_relation():
    cases = registry.exercise(BUCKETS).generator.exhaustive(np.random.default_rng(0)).cases
    assert len(cases) == 9
    for case in cases:
        r, c = case.options.values()
        ids = [np.diff(case[name]) for name in ("residue_index", "token_index", "sym_id", "asym_id", "entity_id")]
        assert len(np.unique(np.hstack([*ids, case["mask"]]), axis=0)) == (2 * r + 5) ** 2 * (2 * c + 5) * 16
