"""Makes `esmfold2_relative_position_buckets` out of a published relative-position encoder.

`embedding` is the encoder's output, `features` is what reaches its Linear, and `indices` are read from those features.
No encoder takes a mask, so invalid pairs are blanked here.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]
# The encoder's projection, and a function that runs the encoder on the five id tensors.
Encoder = tuple[nn.Linear, Callable[[Tensors], Tensor]]


def adapt(build: Callable[[int, int, int], Encoder]) -> Callable[..., Tensors]:
    """`build` makes a fresh encoder from the number of channels, the residue radius and the chain radius."""

    def esmfold2_relative_position_buckets(
        residue_index: Tensor,
        mask: Tensor,
        asym_id: Tensor,
        token_index: Tensor,
        entity_id: Tensor,
        sym_id: Tensor,
        weight: Tensor,
        residue_radius: int = 32,
        chain_radius: int = 2,
    ) -> Tensors:
        projection, encode = build(weight.shape[1], residue_radius, chain_radius)
        # Wrapping the input in a Parameter would cut it off from its gradient.
        del projection.weight
        projection.weight = weight.T
        captured: list[Tensor] = []

        def capture(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            # Boltz and Protenix make float32 features whatever the weight. Zeros and ones convert exactly.
            captured.append(inputs[0].to(weight.dtype))
            return captured[-1]

        projection.register_forward_pre_hook(capture)
        embedding = encode(
            {
                "residue_index": residue_index,
                "asym_id": asym_id,
                "token_index": token_index,
                "entity_id": entity_id,
                "sym_id": sym_id,
            }
        )
        (features,) = captured
        offsets, copies = 2 * residue_radius + 2, 2 * chain_radius + 2
        residue, token, _, symmetry = torch.split(features, [offsets, offsets, 1, copies], dim=-1)
        indices = torch.stack([block.argmax(-1) for block in (residue, token, symmetry)], dim=-1)
        valid = (mask[:, :, None] & mask[:, None, :])[..., None]
        return {
            "indices": torch.where(valid, indices, -1),
            "features": torch.where(valid, features, 0),
            "embedding": torch.where(valid, embedding, 0),
        }

    return esmfold2_relative_position_buckets
