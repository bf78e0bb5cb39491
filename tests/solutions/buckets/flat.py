"""Flattened pair rows addressed by integer division."""

import torch


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    batch, n = mask.shape
    k = torch.arange(batch * n * n)
    left = k // n
    right = k // (n * n) * n + k % n

    def delta(x):
        x = x.reshape(-1)
        return x[left] - x[right]

    def bucket(x, radius, enabled):
        return torch.where(enabled, delta(x).clamp(-radius, radius) + radius, 2 * radius + 1)

    live = mask.reshape(-1)[left] & mask.reshape(-1)[right]
    chain = delta(asym_id) == 0
    res = bucket(residue_index, r, chain)
    tok = bucket(token_index, r, chain & (delta(residue_index) == 0))
    sym = bucket(sym_id, c, ~chain)
    table = torch.zeros(len(k), len(weight), dtype=weight.dtype)
    table[k, res] = 1
    table[k, 2 * r + 2 + tok] = 1
    table[delta(entity_id) == 0, 4 * r + 4] = 1
    table[k, 4 * r + 5 + sym] = 1
    table[~live] = 0
    indices = torch.where(live[:, None], torch.stack([res, tok, sym], 1), -1)
    out = {"indices": indices, "features": table, "embedding": table.mm(weight)}
    return {name: value.reshape(batch, n, n, value.shape[1]) for name, value in out.items()}
