"""The buckets with nothing but a declaration, to show what their own generator adds."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

import foldspec
from foldspec import Float, Index, Mask

IDS = {name: Index("B N") for name in ("asym_id", "token_index", "entity_id", "sym_id")}


@foldspec.exercise(
    inputs={"residue_index": Index("B N"), "mask": Mask("B N"), **IDS, "weight": Float("F C")},
    options={"residue_radius": [1, 0, 3, 70], "chain_radius": [1, 0, 5]},
    axes={"F": "4*residue_radius+2*chain_radius+7"},
)
def esmfold2_relative_position_buckets(
    residue_index: Tensor, mask: Tensor, asym_id: Tensor, token_index: Tensor, entity_id: Tensor, sym_id: Tensor,
    weight: Tensor, residue_radius: int = 32, chain_radius: int = 2,
) -> dict[str, Tensor]:  # fmt: skip
    """Residue, token and symmetry offsets in buckets, and a same-entity flag."""

    def apart(ids: Tensor) -> Tensor:
        return ids[:, :, None] - ids[:, None]

    def bucket(ids: Tensor, radius: int, applies: Tensor) -> Tensor:
        return torch.where(applies, apart(ids).clamp(-radius, radius) + radius, 2 * radius + 1)

    r, c, chain = residue_radius, chain_radius, apart(asym_id) == 0
    valid = (mask[:, :, None] & mask[:, None])[..., None]
    residue, token = bucket(residue_index, r, chain), bucket(token_index, r, chain & (apart(residue_index) == 0))
    symmetry, entity = bucket(sym_id, c, ~chain), (apart(entity_id) == 0)[..., None]
    blocks = one_hot(residue, 2 * r + 2), one_hot(token, 2 * r + 2), entity, one_hot(symmetry, 2 * c + 2)
    features = (torch.cat(blocks, -1) * valid).to(weight.dtype)
    indices = torch.where(valid, torch.stack([residue, token, symmetry], -1), -1)
    return {"indices": indices, "features": features, "embedding": features @ weight}
