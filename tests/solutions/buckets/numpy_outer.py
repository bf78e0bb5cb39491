"""NumPy outer operations for the integer work and torch for the projection."""

import numpy as np
import torch


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    batch, n = mask.shape
    indices = np.full((batch, n, n, 3), -1, dtype=np.int64)
    hot = np.zeros((batch, n, n, weight.shape[0]), dtype=bool)
    arrays = [x.numpy() for x in (residue_index, token_index, sym_id, asym_id, entity_id)]
    for b, m in enumerate(mask.numpy()):
        dr, dt, ds, da, de = (np.subtract.outer(x[b], x[b]) for x in arrays)
        ok = np.logical_and.outer(m, m)
        res = np.where(da == 0, np.clip(dr + r, 0, 2 * r), 2 * r + 1)
        tok = np.where((da == 0) & (dr == 0), np.clip(dt + r, 0, 2 * r), 2 * r + 1)
        sym = np.where(da != 0, np.clip(ds + c, 0, 2 * c), 2 * c + 1)
        indices[b][ok] = np.stack([res, tok, sym], -1)[ok]
        wide, narrow = np.eye(2 * r + 2, dtype=bool), np.eye(2 * c + 2, dtype=bool)
        hot[b][ok] = np.dstack([wide[res], wide[tok], de == 0, narrow[sym]])[ok]
    features = torch.from_numpy(hot).to(weight.dtype)
    return {"indices": torch.from_numpy(indices), "features": features, "embedding": features @ weight}
