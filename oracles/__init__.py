"""Right answers. The two functions take an exercise's own arguments and return its dict, rounded from exact values."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from foldspec.definition.case import Arrays, Case
from foldspec.definition.declaration import Declaration
from foldspec.definition.specifying import spec_of
from foldspec.definition.validity import InvalidCase, parse_case, validate
from foldspec.oracles.buckets import exact as buckets_exact
from foldspec.oracles.head import exact as head_exact
from foldspec.spec.buckets import BUCKETS
from foldspec.spec.head import HEAD

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["InvalidCase", "esmfold2_relative_position_buckets", "masked_lm_head_loss"]


def masked_lm_head_loss(
    activations: Mapping[str, "Tensor"],
    parameters: Mapping[str, "Tensor"],
    masks: Mapping[str, "Tensor"],
    structure: Mapping[str, "Tensor"],
    mode: str = "masked",
    reduction: str = "mean",
    ignore_index: int = -100,
    eps: float = 1e-05,
) -> dict[str, "Tensor"]:
    """The head's outputs, without a graph. Raises InvalidCase outside the exercise's domain."""
    return _answer(HEAD, head_exact.exact, locals())


def esmfold2_relative_position_buckets(
    residue_index: "Tensor",
    mask: "Tensor",
    asym_id: "Tensor",
    token_index: "Tensor",
    entity_id: "Tensor",
    sym_id: "Tensor",
    weight: "Tensor",
    residue_radius: int = 32,
    chain_radius: int = 2,
) -> dict[str, "Tensor"]:
    """The buckets' outputs, without a graph. Raises InvalidCase outside the exercise's domain."""
    return _answer(BUCKETS, buckets_exact.exact, locals())


def _answer(
    declaration: Declaration, oracle: Callable[[Case], Arrays], arguments: Mapping[str, Any]
) -> dict[str, "Tensor"]:
    import torch

    float_dtypes = set()

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_floating_point():
            float_dtypes.add(str(value.dtype).removeprefix("torch."))
        return value.tolist()

    spec, lists = spec_of(declaration, declaration.signature), plain(arguments)
    if len(float_dtypes) > 1:
        raise InvalidCase(f"dtype: the float tensors must share one, but have {' and '.join(sorted(float_dtypes))}")
    case = validate(spec, parse_case(spec.signature, lists, *float_dtypes))
    exact = oracle(case)
    return {
        field.name: torch.tensor(exact[field.name]).to(getattr(torch, field.dtype(case.dtype)))
        for field in spec.signature.outputs
    }
