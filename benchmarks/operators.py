"""PyTorch's own samples of each operator under simulated rounding, forward and backward.

Does the operator get a bound, does torch's float32 result lie within it, and is an error of 1% caught?
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from foldspec.definition.case import GRADIENT
from foldspec.definition.precision import FLOAT32
from foldspec.definition.torch_private import tree_leaves, tree_map_only
from foldspec.numerics.error_state import Unbounded, as_real
from foldspec.numerics.reference import is_well_conditioned, unfused
from foldspec.numerics.rounding import Rounding
from foldspec.numerics.tolerance import tolerance_of

# A result is well-conditioned if no relative change of its inputs by the first changes it by more than the second.
_NUDGE, _STEADY = 1e-7, 1e-5
_OUTCOMES = ("raises an error of ours", "refused", "outside its bound", "misses an error of 1%", "bounded", "no bound")


def _results(
    op: Any, sample: Any, change: Callable[[Tensor], Tensor], mode: AbstractContextManager[Any]
) -> dict[str, Tensor]:
    def leaf(x: Tensor) -> Tensor:
        return change(x.detach()).requires_grad_(x.requires_grad) if x.is_floating_point() else x.clone()

    first, args, kwargs = given = tree_map_only(Tensor, leaf, (sample.input, sample.args, sample.kwargs))
    leaves = [x for x in tree_leaves(given) if isinstance(x, Tensor) and x.requires_grad]
    if isinstance(mode, Rounding):
        mode.errors.scales |= {x.untyped_storage(): 1.0 for x in leaves}
    with unfused(), mode:
        # What is defined only up to a sign is made unique in this way.
        returned = sample.output_process_fn_grad(op(first, *args, **kwargs))
        outputs = [as_real(x.resolve_conj()) for x in tree_leaves(returned) if isinstance(x, Tensor) and x.numel()]
    roots, random = [x for x in outputs if x.requires_grad], torch.Generator().manual_seed(0)
    cotangents = [torch.randn(x.shape, generator=random).to(x.dtype) for x in roots]
    with mode:
        gradients = torch.autograd.grad(roots, leaves, cotangents, allow_unused=True) if roots else ()
    found = {f"output {n}": x.detach() for n, x in enumerate(outputs) if x.is_floating_point()}
    return found | {f"{GRADIENT}{n}": x for n, x in enumerate(gradients) if x is not None and x.numel()}


def _outcomes(op: Any, sample: Any) -> Iterator[str]:
    results = partial(_results, op, sample)
    try:
        narrow = results(Tensor.clone, nullcontext())
        nudged = results(lambda x: x.double() * (1 + _NUDGE * torch.randn(x.shape).sign().double()), nullcontext())
    except Exception:
        # torch itself cannot run this sample so.
        return
    rounding = Rounding(FLOAT32, follows_exactness=True, is_lenient=True)
    try:
        wide = results(Tensor.double, rounding)
        tolerances = {name: tolerance_of(name, x, rounding.errors, 1) for name, x in wide.items()}
    except Unbounded as error:
        yield "random" if "not deterministic" in str(error) else "refused"
        return
    except Exception:
        yield "raises an error of ours"
        return
    if not is_well_conditioned(rounding.errors, FLOAT32) or not all(x.isfinite().all() for x in wide.values()):
        yield "no bound"
        return
    for name, right in wide.items():
        tolerance = torch.zeros(()) if (known := tolerances[name]) is None else known
        if not tolerance.isfinite().any():
            yield "no bound"
            continue
        yield "bounded" if ((narrow[name] - right).abs() <= tolerance).all() else "outside its bound"
        is_steady = right.any() and (nudged[name] - right).abs().max() <= _STEADY * right.abs().max()
        if is_steady and not (right.abs() / 100 > tolerance).any():
            yield "misses an error of 1%"


def _is_plain(sample: Any) -> bool:
    given = [x for x in tree_leaves((sample.input, sample.args, sample.kwargs)) if isinstance(x, Tensor)]
    return all(x.layout is torch.strided and x.numel() for x in given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="by default, all but the sparse, masked and private ones")
    parser.add_argument("--samples", type=int, default=6, help="of each operator")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    names = defaultdict[str, list[str]](list)
    for op in import_module("torch.testing._internal.common_methods_invocations").op_db:
        is_left_out = op.name.startswith(("_", "masked.", "sparse", "to_sparse")) or not op.supports_autograd
        if is_left_out or not {torch.float32, torch.float64} <= set(op.supported_backward_dtypes("cpu")):
            continue
        if op.full_name in given.operators or not given.operators:
            torch.manual_seed(0)
            samples = list(islice(filter(_is_plain, op.sample_inputs("cpu", torch.float32, requires_grad=True)), 60))
            chosen = samples[:: -max(len(samples) // given.samples, 1)][: given.samples]
            found = {outcome for sample in chosen for outcome in _outcomes(op, sample)}
            # An operator counts under the worst that any of its samples gave, unless a sample is ill-conditioned.
            names[next((x for x in ("random", *_OUTCOMES) if x in found), "no sample")].append(op.full_name)
    for outcome, each in names.items():
        print(f"{outcome}: {len(each)}", *(() if outcome == "bounded" else each))


if __name__ == "__main__":
    main()
