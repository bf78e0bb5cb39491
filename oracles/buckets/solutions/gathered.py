"""The buckets with the embedding as a sum of gathered rows, whose gradient is accumulated pair by pair."""

import torch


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
    ids = torch.stack([residue_index, token_index, sym_id, asym_id, entity_id], -1)
    apart = ids.unsqueeze(2) - ids.unsqueeze(1)
    chain, entity = apart[..., 3] == 0, apart[..., 4:] == 0
    radius = ids.new_tensor([residue_radius, residue_radius, chain_radius])
    clipped = torch.stack([chain, chain & (apart[..., 0] == 0), ~chain], -1)
    indices = torch.where(clipped, apart[..., :3].clamp(-radius, radius) + radius, 2 * radius + 1)

    width = 2 * residue_radius + 2
    columns = indices + indices.new_tensor([0, width, 2 * width + 1])
    masked = ~(mask.unsqueeze(2) & mask.unsqueeze(1)).unsqueeze(-1)
    features = weight.new_zeros(*chain.shape, len(weight)).scatter(-1, columns, 1)
    features[..., 2 * width] = entity[..., 0]
    return {
        "indices": indices.masked_fill(masked, -1),
        "features": features.masked_fill(masked, 0),
        "embedding": (weight[columns].sum(-2) + entity * weight[2 * width]).masked_fill(masked, 0),
    }
