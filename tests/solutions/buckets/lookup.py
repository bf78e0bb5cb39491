"""Bucketize for the bins and embedding-table lookups for the projection."""

import torch
import torch.nn.functional as F


def _bins(ids, radius, enabled):
    delta = (ids[:, :, None] - ids[:, None, :]).contiguous()
    return torch.bucketize(delta, torch.arange(-radius, radius)).masked_fill(~enabled, 2 * radius + 1)


def _same(ids):
    return ids[:, :, None] == ids[:, None, :]


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    res = _bins(residue_index, r, _same(asym_id))
    tok = _bins(token_index, r, _same(asym_id) & _same(residue_index))
    sym = _bins(sym_id, c, ~_same(asym_id))
    entity = _same(entity_id).unsqueeze(-1).to(weight.dtype)
    dead = ~(mask[:, :, None, None] & mask[:, None, :, None])

    def project(table):
        w_res, w_tok, w_ent, w_sym = table.split([2 * r + 2, 2 * r + 2, 1, 2 * c + 2])
        return F.embedding(res, w_res) + F.embedding(tok, w_tok) + entity * w_ent + F.embedding(sym, w_sym)

    return {
        "indices": torch.stack([res, tok, sym], -1).masked_fill(dead, -1),
        "features": project(torch.eye(len(weight), dtype=weight.dtype)).masked_fill(dead, 0),
        "embedding": project(weight).masked_fill(dead, 0),
    }
