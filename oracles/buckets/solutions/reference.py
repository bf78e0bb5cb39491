"""The buckets in raw tensor operations, one step to a line."""

import torch


def offsets(ids: torch.Tensor) -> torch.Tensor:
    return ids[:, :, None] - ids[:, None, :]


def same(ids: torch.Tensor) -> torch.Tensor:
    return ids[:, :, None] == ids[:, None, :]


def bucket(offset: torch.Tensor, radius: int) -> torch.Tensor:
    return (offset + radius).clamp(0, 2 * radius)


def one_hot(index: torch.Tensor, width: int) -> torch.Tensor:
    return index[..., None] == torch.arange(width, device=index.device)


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
    r, c = residue_radius, chain_radius
    valid = mask[:, :, None] & mask[:, None, :]
    same_chain = same(asym_id)
    same_residue = same(residue_index)
    same_entity = same(entity_id)

    residue = bucket(offsets(residue_index), r)
    residue = torch.where(same_chain, residue, 2 * r + 1)
    token = bucket(offsets(token_index), r)
    token = torch.where(same_chain & same_residue, token, 2 * r + 1)
    symmetry = bucket(offsets(sym_id), c)
    symmetry = torch.where(~same_chain, symmetry, 2 * c + 1)

    indices = torch.stack([residue, token, symmetry], dim=-1)
    indices = torch.where(valid[..., None], indices, -1)

    residue_block = one_hot(residue, 2 * r + 2)
    token_block = one_hot(token, 2 * r + 2)
    flag = same_entity[..., None]
    symmetry_block = one_hot(symmetry, 2 * c + 2)
    unmasked = torch.cat([residue_block, token_block, flag, symmetry_block], dim=-1)
    features = (unmasked & valid[..., None]).to(weight.dtype)

    embedding = features @ weight
    return {"indices": indices, "features": features, "embedding": embedding}
