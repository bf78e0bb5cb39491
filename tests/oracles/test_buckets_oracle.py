import numpy as np
import torch

from foldspec import oracles
from foldspec.authoring import registry
from foldspec.spec.buckets.examples import EXAMPLES, REAL_COMPLEX, plain_case
from helpers import BUCKETS, function_of, mistaken

ORACLE = registry.exercise(BUCKETS).oracle


def test_worked_example():
    result = oracles.esmfold2_relative_position_buckets(**EXAMPLES["worked-example"].arguments())
    none = [-1, -1, -1]
    assert result["indices"].tolist() == [[[[1, 1, 3], [3, 3, 0], none], [[3, 3, 2], [1, 1, 3], none], [none] * 3]]
    assert result["embedding"][0, ..., 0].tolist() == [[26, 27, 0], [29, 26, 0], [0, 0, 0]]
    ones = [[pair.nonzero().flatten().tolist() for pair in row] for row in result["features"][0]]
    assert ones == [[[1, 5, 8, 12], [3, 7, 8, 9], []], [[3, 7, 8, 11], [1, 5, 8, 12], []], [[], [], []]]
    assert [values.dtype for values in result.values()] == [torch.int64, torch.float64, torch.float64]


def test_symmetry_is_gated_on_chain_and_not_on_entity():
    case = plain_case(1, r=32, c=2)
    assert ORACLE.exact(case)["indices"].tolist() == [[[[32, 32, 5]]]]
    alphafold = function_of(BUCKETS, mistaken(BUCKETS, "symmetry-gated-on-entity"))
    assert alphafold(**case.arguments())["indices"].tolist() == [[[[32, 32, 2]]]]


def test_atoms_of_a_ligand_differ_in_the_token_bucket_alone():
    assert ORACLE.exact(REAL_COMPLEX)["indices"][0, 8, 8:12].tolist() == [[2, 2, 3], [2, 1, 3], [2, 0, 3], [5, 5, 0]]


def test_weight_gradient_sums_the_pairs_of_each_feature():
    assert ORACLE.exact(EXAMPLES["weight-gradient"])["grad.weight"][:, 0].tolist() == [10, 0, 5, 5, 10, 0, 10]


def test_embedding_loses_nothing_to_cancellation():
    case = plain_case(1, r=0, c=0).with_arrays(weight=np.array([[1e30, 0, 1, 0, -1e30, 0, 2]]).T)
    assert ORACLE.exact(case)["embedding"].item() == 3
