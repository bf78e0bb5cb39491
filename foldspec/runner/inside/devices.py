"""Where a solution's tensors lie, and what surrounds its calls there."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from foldspec.definition.signature import CPU, CUDA, SIMULATED
from foldspec.definition.tensors import Placement
from foldspec.runner.inside.simulated import SimulatedDevice
from foldspec.support.errors import FoldspecError

_INTERPRETER = "triton.runtime.interpreter"
_UNINITIALISED = frozenset(["empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"])
# One for the process, since a solution may keep tensors from its loading and between its calls.
_SIMULATED = SimulatedDevice()


class _NanInFreshMemory(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "") in _UNINITIALISED and result.is_floating_point():
            result.data.fill_(torch.nan)
        return result


def require(device: str) -> None:
    if device == CUDA and not torch.cuda.is_available():
        cause = "no GPU is visible" if torch.version.cuda else f"torch {torch.__version__} is built without it"
        raise FoldspecError(f"CUDA is not available: {cause}. `--device simulated` needs no GPU")


def placement(device: str, half: str) -> Placement:
    """A kernel reads by address, and so gets NaN around its tensors."""
    is_guarded = device == CUDA or (device == CPU and _INTERPRETER in sys.modules)
    return Placement(half, CUDA if device == CUDA else CPU, is_guarded)


def handed_to(device: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    if device == SIMULATED:
        _SIMULATED.take(tensors.values())
    return tensors


@contextmanager
def running_on(device: str, *, is_guarded: bool = False) -> Iterator[None]:
    mode = _SIMULATED if device == SIMULATED else _NanInFreshMemory() if is_guarded else nullcontext()
    with mode, _on_a_gpu() if device == CUDA else nullcontext():
        yield


@contextmanager
def _on_a_gpu() -> Iterator[None]:
    # torch's own convolutions would use TF32 unasked.
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        # Backward must run in the thread that is traced.
        with torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed
    # An illegal access shows only now.
    torch.cuda.synchronize()


def strays(device: str, outputs: Mapping[str, torch.Tensor]) -> list[str]:
    on_the_host = [name for name, x in outputs.items() if _SIMULATED.is_on_the_host(x)] if device == SIMULATED else []
    return [f"{name} is on the host, and not on the inputs' device." for name in on_the_host]


def is_broken(device: str) -> bool:
    """After an illegal access, every later call in the process would fail."""
    try:
        with running_on(device):
            return False
    except RuntimeError:
        return True


def has_interpreted() -> bool:
    """Whether Triton's interpreter has run a kernel."""
    builder = getattr(sys.modules.get(_INTERPRETER), "interpreter_builder", None)
    return getattr(builder, "grid_dim", None) is not None
