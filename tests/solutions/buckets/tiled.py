"""Square tiles of the pair matrix written into preallocated outputs."""

from itertools import product

import torch

TILE = 40


def _gap(x, rows, cols):
    return x[:, rows, None] - x[:, None, cols]


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    batch, n = mask.shape
    indices = torch.full((batch, n, n, 3), -1, dtype=torch.int64)
    features = weight.new_zeros(batch, n, n, weight.shape[0])
    wide, narrow = torch.eye(2 * r + 2, dtype=torch.bool), torch.eye(2 * c + 2, dtype=torch.bool)
    spans = [slice(lo, lo + TILE) for lo in range(0, n, TILE)]
    for i, j in product(spans, spans):
        cross = _gap(asym_id, i, j) != 0
        step = _gap(residue_index, i, j)
        res = (step + r).clamp(0, 2 * r)
        tok = (_gap(token_index, i, j) + r).clamp(0, 2 * r)
        sym = (_gap(sym_id, i, j) + c).clamp(0, 2 * c)
        res[cross] = 2 * r + 1
        tok[cross | (step != 0)] = 2 * r + 1
        sym[~cross] = 2 * c + 1
        entity = _gap(entity_id, i, j) == 0
        keep = (mask[:, i, None] & mask[:, None, j]).unsqueeze(-1)
        indices[:, i, j] = torch.where(keep, torch.stack([res, tok, sym], -1), -1)
        features[:, i, j] = torch.cat([wide[res], wide[tok], entity[..., None], narrow[sym]], -1) & keep
    return {"indices": indices, "features": features, "embedding": torch.matmul(features, weight)}
