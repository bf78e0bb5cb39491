import torch

import foldspec
from foldspec import Index


@foldspec.exercise(
    inputs={"tokens": Index("B L", below=33), "chain_id": Index("B L")},
    options={"pad": [1, 0, 32], "gap": [0, 1, 200], "max_position": [None, 0, 3, 300]},
    title="Positions in packed sequences",
)
def packed_positions(
    tokens: torch.Tensor,
    chain_id: torch.Tensor,
    pad: int = 1,
    gap: int = 0,
    max_position: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Position ids and the attention mask for protein chains that are packed into rows.

    A token is real unless it equals pad. Padding may stand anywhere, and its chain_id means nothing.
    A real token begins a new segment if its chain_id differs from that of the real token before it in its row.
    The first real token of a row is in segment 0. A chain_id that comes back later begins a new segment too.

    Returns (positions, attends). positions, [B, L], is -1 at padding. At a real token it is the number of real tokens
    before it in its row plus gap times its segment's number, and at most max_position unless that is None.
    attends, a bool [B, L, L], is True where both tokens are real and in the same segment.
    """
    real = tokens != pad
    places = torch.arange(tokens.shape[1]).expand_as(tokens)
    latest = torch.where(real, places, -1).cummax(1).values
    previous = torch.nn.functional.pad(latest, (1, 0), value=-1)[:, :-1]
    begins = real & (previous >= 0) & (chain_id != chain_id.gather(1, previous.clamp(min=0)))
    segment = begins.cumsum(1)
    positions = real.cumsum(1) - 1 + gap * segment
    if max_position is not None:
        positions = positions.clamp(max=max_position)
    attends = (segment[:, :, None] == segment[:, None, :]) & real[:, :, None] & real[:, None, :]
    return positions.masked_fill(~real, -1), attends
