"""A right solution of esmfold2_relative_position_buckets."""

import torch
from torch.nn.functional import one_hot


def esmfold2_relative_position_buckets(
    residue_index: torch.Tensor,
    mask: torch.Tensor,
    asym_id: torch.Tensor,
    token_index: torch.Tensor,
    entity_id: torch.Tensor,
    sym_id: torch.Tensor,
    weight: torch.Tensor,
    residue_radius: int = 32,
    chain_radius: int = 2,
) -> dict[str, torch.Tensor]:
    def apart(ids: torch.Tensor) -> torch.Tensor:
        return ids[:, :, None] - ids[:, None, :]

    def bucket(ids: torch.Tensor, radius: int, where: torch.Tensor) -> torch.Tensor:
        return torch.where(where, apart(ids).clamp(-radius, radius) + radius, 2 * radius + 1)

    same_chain, same_entity = apart(asym_id) == 0, apart(entity_id) == 0
    residue = bucket(residue_index, residue_radius, same_chain)
    token = bucket(token_index, residue_radius, same_chain & (apart(residue_index) == 0))
    symmetry = bucket(sym_id, chain_radius, ~same_chain)

    valid = (mask[:, :, None] & mask[:, None, :])[..., None]
    blocks = [one_hot(index, 2 * residue_radius + 2) for index in (residue, token)]
    blocks += [same_entity[..., None], one_hot(symmetry, 2 * chain_radius + 2)]
    features = torch.cat(blocks, -1).to(weight.dtype) * valid
    indices = torch.stack([residue, token, symmetry], -1).masked_fill(~valid, -1)
    return {"indices": indices, "features": features, "embedding": features @ weight}
