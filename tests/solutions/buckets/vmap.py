"""One query token at a time, lifted by nested vmap."""

import torch


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    channel = torch.arange(weight.shape[0])

    def query(me, others):
        dr, dt, ds, da, de, _ = (me - others).unbind(-1)
        live = (me[5] * others[:, 5] > 0)[:, None]
        res = torch.where(da == 0, dr.clamp(-r, r) + r, 2 * r + 1)
        tok = torch.where((da == 0) & (dr == 0), dt.clamp(-r, r) + r, 2 * r + 1)
        sym = torch.where(da != 0, ds.clamp(-c, c) + c, 2 * c + 1)
        hot = (channel == res[:, None]) | (channel == tok[:, None] + 2 * r + 2) | (channel == sym[:, None] + 4 * r + 5)
        hot = hot | ((channel == 4 * r + 4) & (de == 0)[:, None])
        return torch.where(live, torch.stack([res, tok, sym], -1), -1), hot & live

    records = torch.stack([residue_index, token_index, sym_id, asym_id, entity_id, mask.long()], -1)
    indices, hot = torch.vmap(torch.vmap(query, in_dims=(0, None)))(records, records)
    features = hot.to(weight.dtype)
    return {"indices": indices, "features": features, "embedding": torch.tensordot(features, weight, dims=1)}
