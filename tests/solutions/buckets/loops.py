"""Plain Python loops over every pair."""

import torch


def _bucket(delta, radius):
    return min(max(delta + radius, 0), 2 * radius)


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    batch, n = mask.shape
    width = 4 * r + 2 * c + 7
    triples, ones = [], []
    for b in range(batch):
        res, ok, chain, tok, ent, sym = (
            x[b].tolist() for x in (residue_index, mask, asym_id, token_index, entity_id, sym_id)
        )
        for i in range(n):
            for j in range(n):
                if not (ok[i] and ok[j]):
                    triples.append((-1, -1, -1))
                    continue
                x, y, z = 2 * r + 1, 2 * r + 1, 2 * c + 1
                if chain[i] == chain[j]:
                    x = _bucket(res[i] - res[j], r)
                    if res[i] == res[j]:
                        y = _bucket(tok[i] - tok[j], r)
                else:
                    z = _bucket(sym[i] - sym[j], c)
                base = len(triples) * width
                ones += [base + x, base + 2 * r + 2 + y, base + 4 * r + 5 + z]
                if ent[i] == ent[j]:
                    ones.append(base + 4 * r + 4)
                triples.append((x, y, z))
    features = weight.new_zeros(batch * n * n * width)
    features[torch.tensor(ones, dtype=torch.int64)] = 1
    features = features.reshape(batch, n, n, width)
    indices = torch.tensor(triples, dtype=torch.int64).reshape(batch, n, n, 3)
    return {"indices": indices, "features": features, "embedding": features @ weight}
