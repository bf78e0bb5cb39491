"""A declarative table of blocks, with arithmetic in place of branches."""

from typing import NamedTuple

import torch


class Block(NamedTuple):
    ids: torch.Tensor
    radius: int
    gate: torch.Tensor

    def bucket(self):
        d = self.ids[..., None] - self.ids[..., None, :]
        k = self.radius
        clipped = ((d + k).abs() - (d - k).abs()) // 2 + k
        return self.gate * clipped + (1 - self.gate) * (2 * k + 1)


def equal(ids):
    return (ids[..., None] == ids[..., None, :]).long()


def esmfold2_relative_position_buckets(
    residue_index, mask, asym_id, token_index, entity_id, sym_id, weight, residue_radius=32, chain_radius=2
):
    chain = equal(asym_id)
    blocks = [
        Block(residue_index, residue_radius, chain),
        Block(token_index, residue_radius, chain * equal(residue_index)),
        Block(sym_id, chain_radius, 1 - chain),
    ]
    live = mask.long()[..., None] * mask.long()[..., None, :]
    buckets = [(block.bucket() + 1) * live - 1 for block in blocks]
    parts = [
        torch.nn.functional.one_hot(index + 1, 2 * block.radius + 3)[..., 1:]
        for index, block in zip(buckets, blocks, strict=True)
    ]
    parts.insert(2, (equal(entity_id) * live)[..., None])
    features = torch.cat(parts, -1).type_as(weight)
    return {"indices": torch.stack(buckets, -1), "features": features, "embedding": features @ weight}
