"""What a case costs, and the limits on that. The unit is one float that is differentiated."""

from math import prod

from foldspec.definition.case import Case
from foldspec.definition.signature import Signature, Sizes

# The most that a case of each class may cost.
MEDIUM, LONG, LARGE, STANDARD = 20_000, 700_000, 1_600_000, 9_000_000
_MOST_DIFFERENTIATED = 2**23


def huge_weights(signature: Signature, sizes: Sizes) -> list[str]:
    """The float inputs without a batch axis that are too large to be differentiated."""
    weights = (x for x in signature.inputs if x.kind == "float" and x.axis_names.isdisjoint(signature.axes[:1]))
    return [each.name for each in weights if prod(each.shape(sizes)) > _MOST_DIFFERENTIATED]


def cost_at(signature: Signature, sizes: Sizes, *, gradients: bool = True) -> int:
    """Of the inputs, the outputs and what the reference holds on the way. What is exact or frozen costs a quarter."""
    elements, tensors = signature.elements(sizes), signature.inputs + signature.outputs
    frozen = huge_weights(signature, sizes) if max(elements) > _MOST_DIFFERENTIATED else []
    pairs = zip(tensors, elements, strict=False)
    exact = sum(count for each, count in pairs if each.kind != "float" or each.detached or each.name in frozen)
    has_gradients = gradients and any(each.differentiable for each in signature.outputs)
    return (sum(elements) - exact) // (1 if has_gradients else 2) + exact // 4


def cost(case: Case) -> int:
    return cost_at(case.signature, case.sizes, gradients=bool(case.cotangents))
