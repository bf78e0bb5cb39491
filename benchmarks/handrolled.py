"""The checks that people write by hand. As a pytest file, this is the baseline:

CANDIDATE=solution.py EXERCISE=masked_lm_head_loss pytest benchmarks/handrolled.py
"""

import os
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

Function = Callable[..., dict[str, torch.Tensor]]
Arguments = dict[str, Any]

_REFERENCES = {"masked_lm_head_loss": "head", "esmfold2_relative_position_buckets": "buckets"}
_DTYPES = st.sampled_from([torch.float32, torch.float64])


def _matrix(draw: st.DrawFn, values: st.SearchStrategy[Any], rows: int, columns: int) -> torch.Tensor:
    return torch.tensor(draw(st.lists(values, min_size=rows * columns, max_size=rows * columns))).view(rows, columns)


@st.composite
def _head_arguments(draw: st.DrawFn) -> Arguments:
    b, length, c, v = (draw(st.integers(low, high)) for low, high in ((1, 3), (1, 6), (1, 8), (2, 9)))
    dtype, ignore_index = draw(_DTYPES), draw(st.sampled_from([-100, -1, v]))
    torch.manual_seed(draw(st.integers(0, 2**31)))
    shapes = {"embedding": (v, c), "head_weight": (c, c), "vocab_bias": (v,)}
    shapes |= dict.fromkeys(("head_bias", "norm_weight", "norm_bias"), (c,))
    return {
        "activations": {"hidden": torch.randn(b, length, c, dtype=dtype)},
        "parameters": {name: torch.randn(shape, dtype=dtype) for name, shape in shapes.items()},
        "masks": {name: _matrix(draw, st.booleans(), b, length) for name in ("token_mask", "selected")},
        "structure": {
            "tokens": _matrix(draw, st.integers(0, v - 1), b, length),
            "labels": _matrix(draw, st.sampled_from([*range(v), ignore_index]), b, length),
        },
        "mode": draw(st.sampled_from(["masked", "causal"])),
        "reduction": draw(st.sampled_from(["mean", "sum"])),
        "ignore_index": ignore_index,
        "eps": draw(st.sampled_from([1e-5, 1e-3])),
    }


@st.composite
def _bucket_arguments(draw: st.DrawFn) -> Arguments:
    b, n, channels, r, c = (draw(st.integers(low, high)) for low, high in ((1, 3), (1, 7), (1, 4), (0, 4), (0, 3)))
    highest = {"residue_index": 6, "asym_id": 2, "token_index": 8, "entity_id": 2, "sym_id": 5}
    torch.manual_seed(draw(st.integers(0, 2**31)))
    return {name: _matrix(draw, st.integers(0, high), b, n) for name, high in highest.items()} | {
        "mask": _matrix(draw, st.booleans(), b, n),
        "weight": torch.randn(4 * r + 2 * c + 7, channels, dtype=draw(_DTYPES)),
        "residue_radius": r,
        "chain_radius": c,
    }


def reference(exercise: str) -> Function:
    path = Path(__file__).parent.parent / "oracles" / _REFERENCES[exercise] / "solutions" / "reference.py"
    function: Function = runpy.run_path(str(path))[exercise]
    return function


def _with_gradients(function: Function, arguments: Arguments) -> tuple[dict[str, torch.Tensor], list[torch.Tensor]]:
    leaves = []

    def fresh(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fresh(item) for key, item in value.items()}
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            leaves.append(value.clone().requires_grad_())
            return leaves[-1]
        return value.clone() if isinstance(value, torch.Tensor) else value

    outputs = function(**fresh(arguments))
    floats = [outputs[name] for name in sorted(outputs) if outputs[name].is_floating_point()]
    total = torch.stack([(x * torch.arange(1, x.numel() + 1).cos().view(x.shape)).sum() for x in floats]).sum()
    return outputs, list(torch.autograd.grad(total, leaves, materialize_grads=True))


def property_test(exercise: str, candidate: Function, *, shrink: bool = True) -> None:
    """100 hypothesis examples, with assert_close on outputs and gradients."""
    right = reference(exercise)
    phases = [Phase.generate, Phase.shrink] if shrink else [Phase.generate]

    @settings(max_examples=100, deadline=None, database=None, phases=phases, suppress_health_check=list(HealthCheck))
    @given(_head_arguments() if _REFERENCES[exercise] == "head" else _bucket_arguments())
    def agrees(arguments: Arguments) -> None:
        torch.testing.assert_close(_with_gradients(candidate, arguments), _with_gradients(right, arguments))

    agrees()


def five_random_inputs(exercise: str, candidate: Function) -> None:
    """KernelBench's method: one fixed shape, default options, outputs only, allclose at 1e-4."""
    right = reference(exercise)
    for _ in range(5):
        arguments = _fixed_head_input() if _REFERENCES[exercise] == "head" else _fixed_bucket_input()
        expected = right(**arguments)
        actual = candidate(**arguments)
        for name, values in expected.items():
            assert actual[name].shape == values.shape and torch.allclose(actual[name], values, rtol=1e-4, atol=1e-4)


def _fixed_head_input() -> Arguments:
    shapes = {"embedding": (33, 16), "head_weight": (16, 16), "vocab_bias": (33,)}
    shapes |= dict.fromkeys(("head_bias", "norm_weight", "norm_bias"), (16,))
    return {
        "activations": {"hidden": torch.randn(2, 12, 16)},
        "parameters": {name: torch.randn(shape) for name, shape in shapes.items()},
        "masks": {name: torch.rand(2, 12) < 0.8 for name in ("token_mask", "selected")},
        "structure": {
            "tokens": torch.randint(33, (2, 12)),
            "labels": torch.randint(33, (2, 12)).masked_fill(torch.rand(2, 12) < 0.2, -100),
        },
    }


def _fixed_bucket_input() -> Arguments:
    highest = {"residue_index": 50, "asym_id": 3, "token_index": 50, "entity_id": 2, "sym_id": 5}
    ids = {name: torch.randint(high, (2, 24)) for name, high in highest.items()}
    return ids | {"mask": torch.rand(2, 24) < 0.8, "weight": torch.randn(139, 8)}


def test_candidate() -> None:
    exercise = os.environ["EXERCISE"]
    property_test(exercise, runpy.run_path(os.environ["CANDIDATE"])[exercise])
