"""Wrong solutions that need a size, a way of calling or an earlier call. Each stands for a kind."""

from helpers import BUCKETS, HEAD, doing, edited

_IN_PIECES = """
    if reduction == "mean":
        pieces = zip(token_loss.flatten().split(1024), eligible.flatten().split(1024))
        loss = sum(piece.sum() / max(int(counted.sum()), 1) for piece, counted in pieces)
"""
_UNSCALED_BLOCKS = (
    "sum((block - block.amax(-1, keepdim=True).detach()).exp().sum(-1) for block in shifted.split(4096, -1)).log()"
)
_LAST_CHUNK = """
    rows = z.flatten(0, 1)
    start = (len(rows) - 1) // 512 * 512
    logits = torch.cat([rows[:start] @ table.detach().T, rows[start:] @ table.T]).view(*z.shape[:2], -1)
"""
_KEPT = "vars({}).setdefault(str({}), {})"

AT_SIZE = {
    "means_of_pieces": (HEAD, doing(HEAD, _IN_PIECES.strip())),
    "unscaled_blocks": (HEAD, edited(HEAD, "shifted.exp().sum(-1).log()", _UNSCALED_BLOCKS)),
    "last_chunk_alone": (HEAD, edited(HEAD, "logits = z @ table.T", _LAST_CHUNK.strip())),
    "ids_in_16_bits": (HEAD, edited(HEAD, "table[tokens]", "table[tokens.short().long()]")),
    "frozen_with_hidden": (
        HEAD,
        edited(HEAD, "z = z * norm_weight", "z = z * (norm_weight if hidden.requires_grad else norm_weight.detach())"),
    ),
    "last_stride_alone": (
        HEAD,
        edited(
            HEAD,
            "    u = hidden @",
            "    if hidden.stride(2) == 1 and hidden.stride(0) < hidden.stride(1) and hidden.stride(0):\n"
            "        hidden = hidden.transpose(0, 1).reshape(hidden.shape)\n    u = hidden @",
        ),
    ),
    "kept_from_inference": (
        HEAD,
        edited(HEAD, "/ math.sqrt(2)", "/ " + _KEPT.format(HEAD, "u.dtype", "torch.tensor(2, dtype=u.dtype).sqrt()")),
    ),
    "columns_in_half_precision": (BUCKETS, edited(BUCKETS, "index[..., None] ==", "index[..., None].half().long() ==")),
    "rows_past_a_tile": (
        BUCKETS,
        doing(BUCKETS, "embedding = torch.cat([embedding[:, :512], 0 * embedding[:, 512:]], 1)"),
    ),
    "gradient_of_a_sum": (
        BUCKETS,
        doing(
            BUCKETS,
            "embedding.requires_grad and embedding.register_hook(lambda g: g * (g.stride(1) > 0 or g.shape[1] == 1))",
        ),
    ),
}
