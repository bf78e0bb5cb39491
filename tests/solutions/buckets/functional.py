"""Broadcast comparisons with F.one_hot and F.linear."""

import torch
import torch.nn.functional as F


def _diff(x):
    return x[:, :, None] - x[:, None, :]


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    same_chain = _diff(asym_id) == 0
    same_residue = _diff(residue_index) == 0
    same_entity = _diff(entity_id) == 0
    valid = (mask[:, :, None] & mask[:, None, :])[..., None]
    res = torch.where(same_chain, (_diff(residue_index) + r).clamp(0, 2 * r), 2 * r + 1)
    tok = torch.where(same_chain & same_residue, (_diff(token_index) + r).clamp(0, 2 * r), 2 * r + 1)
    sym = torch.where(same_chain, 2 * c + 1, (_diff(sym_id) + c).clamp(0, 2 * c))
    blocks = [F.one_hot(res, 2 * r + 2), F.one_hot(tok, 2 * r + 2), same_entity[..., None], F.one_hot(sym, 2 * c + 2)]
    features = (torch.cat(blocks, -1) * valid).to(weight.dtype)
    indices = torch.stack([res, tok, sym], -1).masked_fill(~valid, -1)
    return {"indices": indices, "features": features, "embedding": F.linear(features, weight.T)}
