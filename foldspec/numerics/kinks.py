"""Whether a case lies on a kink, such as relu at 0, where right solutions differ in their gradients."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]

_NEAR, _FAR = 1e-12, 1e-9


def has_kink(gradients_at: Callable[[Tensors], Tensors], inputs: Tensors, gradients: Tensors, slack: Tensors) -> bool:
    """A smooth gradient moves in proportion to a step in the inputs. At a kink, it jumps however small the step is."""
    random = torch.Generator().manual_seed(0)
    floats = {name: x.detach() for name, x in inputs.items() if x.is_floating_point()}
    directions = {
        name: torch.randn(x.shape, generator=random, dtype=x.dtype) * (x.abs() + (x.abs().mean() or 1))
        for name, x in floats.items()
    }
    for side in (1, -1):
        near, far = (
            gradients_at({**inputs, **{name: x + side * step * directions[name] for name, x in floats.items()}})
            for step in (_NEAR, _FAR)
        )
        for name, right in gradients.items():
            change = (near[name] - right).abs().nan_to_num(0)
            beyond = change[change > slack[name]]
            if len(beyond) and beyond.max() > (far[name] - right).abs().nan_to_num(0).max() / 10:
                return True
    return False
