"""A custom autograd.Function that sums rows, with a hand-written backward."""

import torch


class RowSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weight, rows, gates):
        ctx.save_for_backward(rows, gates)
        ctx.shape = weight.shape
        return (weight[rows] * gates[..., None]).sum(-2)

    @staticmethod
    def backward(ctx, grad):
        rows, gates = ctx.saved_tensors
        parts = grad[..., None, :] * gates[..., None]
        out = grad.new_zeros(ctx.shape)
        out.index_add_(0, rows.flatten(), parts.flatten(0, 3))
        return out, None, None


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    r, c = residue_radius, chain_radius
    dr, dt, ds = (x[..., None] - x[:, None] for x in (residue_index, token_index, sym_id))
    chain = asym_id[..., None] == asym_id[:, None]
    entity = entity_id[..., None] == entity_id[:, None]
    live = mask[..., None] & mask[:, None]
    res = r + torch.where(chain, dr.clamp(-r, r), r + 1)
    tok = r + torch.where(chain & (dr == 0), dt.clamp(-r, r), r + 1)
    sym = c + torch.where(~chain, ds.clamp(-c, c), c + 1)
    rows = torch.stack([res, tok + 2 * r + 2, torch.full_like(res, 4 * r + 4), sym + 4 * r + 5], -1)
    gates = torch.stack([live, live, live & entity, live], -1).to(weight.dtype)
    features = weight.new_zeros(*live.shape, len(weight)).scatter_(-1, rows, gates)
    indices = torch.stack([res, tok, sym], -1)
    indices[~live] = -1
    return {"indices": indices, "features": features, "embedding": RowSum.apply(weight, rows, gates)}
