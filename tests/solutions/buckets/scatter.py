"""Gather the valid pairs as a list and scatter their results back."""

import torch


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    pair = mask[:, :, None] & mask[:, None, :]
    b, i, j = pair.nonzero(as_tuple=True)
    chain = asym_id[b, i] == asym_id[b, j]
    offset = residue_index[b, i] - residue_index[b, j]
    res = torch.where(chain, offset.clamp(-r, r) + r, 2 * r + 1)
    tok = (token_index[b, i] - token_index[b, j]).clamp(-r, r) + r
    tok = torch.where(chain & (offset == 0), tok, 2 * r + 1)
    sym = torch.where(chain, 2 * c + 1, (sym_id[b, i] - sym_id[b, j]).clamp(-c, c) + c)
    triple = torch.stack([res, tok, sym], 1)
    columns = triple + torch.tensor([0, 2 * r + 2, 4 * r + 5])
    rows = weight.new_zeros(len(b), len(weight)).scatter(1, columns, 1.0)
    rows[:, 4 * r + 4] = entity_id[b, i] == entity_id[b, j]
    return {
        "indices": triple.new_full((*pair.shape, 3), -1).index_put((b, i, j), triple),
        "features": weight.new_zeros(*pair.shape, len(weight)).index_put((b, i, j), rows),
        "embedding": weight.new_zeros(*pair.shape, weight.shape[1]).index_put((b, i, j), rows @ weight),
    }
