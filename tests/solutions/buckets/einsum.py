"""Equality with bin ranges and one einsum per weight block."""

import torch


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    ids = torch.stack([residue_index, token_index, sym_id, asym_id, entity_id])
    dr, dt, ds, da, de = ids.unsqueeze(-1) - ids.unsqueeze(-2)
    m = mask.to(weight.dtype)
    pair = torch.einsum("bi,bj->bij", m, m)
    res = (dr.clamp(-r, r) + r).masked_fill(da != 0, 2 * r + 1)
    tok = (dt.clamp(-r, r) + r).masked_fill((da != 0) | (dr != 0), 2 * r + 1)
    sym = (ds.clamp(-c, c) + c).masked_fill(da == 0, 2 * c + 1)
    hots = [
        res[..., None] == torch.arange(2 * r + 2),
        tok[..., None] == torch.arange(2 * r + 2),
        de[..., None] == 0,
        sym[..., None] == torch.arange(2 * c + 2),
    ]
    blocks = [torch.einsum("bijk,bij->bijk", h.to(weight.dtype), pair) for h in hots]
    tables = weight.split([h.shape[-1] for h in hots])
    embedding = sum(torch.einsum("bijk,kc->bijc", f, w) for f, w in zip(blocks, tables, strict=True))
    indices = torch.where(pair[..., None] > 0, torch.stack([res, tok, sym], -1), -1)
    return {"indices": indices, "features": torch.cat(blocks, -1), "embedding": embedding}
