"""Every use of torch's private interfaces, which any release of it may change."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._device import _device_constructors as factories
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

__all__ = ["decomposition_table", "factories", "tree_leaves", "tree_map_only"]


class DispatchMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise torch imports its compiler, which takes longer than a whole run.
        return False


def without_function_modes() -> Any:
    return torch._C.DisableTorchFunction()


def arguments_of(op: Any) -> Any:
    return op._schema.arguments


def is_mutable(op: Any) -> bool:
    return bool(op._schema.is_mutable)


def is_composite(op: Any) -> bool:
    return bool(op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd))


def count_of_writes(tensor: torch.Tensor) -> int:
    return tensor._version


def current_autograd_node() -> object:
    return torch._C._current_autograd_node()


def run_backward(roots: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor], keep: bool) -> None:
    """torch.autograd.backward would import sympy to compare the shapes, in each new process."""
    torch.autograd.graph._engine_run_backward(
        tuple(roots), tuple(cotangents), keep, False, (), allow_unreachable=True, accumulate_grad=True
    )


def can_compile() -> bool:
    """torch 2.9 refuses to compile on Python 3.14."""
    return bool(import_module("torch._dynamo").is_dynamo_supported())


def compiler_is_loaded() -> bool:
    return "torch._dynamo" in sys.modules


def graphs_compiled() -> int:
    return int(sys.modules["torch._dynamo.utils"].counters["stats"]["unique_graphs"])
