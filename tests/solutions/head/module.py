"""An nn.Module driven by functional_call."""

import torch
from torch import nn
from torch.func import functional_call


class Head(nn.Module):
    def __init__(self, vocab, width, eps):
        super().__init__()
        self.embed = nn.Embedding(vocab, width, device="meta")
        self.dense = nn.Linear(width, width, device="meta")
        self.act = nn.GELU()
        self.norm = nn.LayerNorm(width, eps=eps, device="meta")
        self.decoder = nn.Linear(width, vocab, device="meta")

    def forward(self, tokens, hidden):
        return self.embed(tokens), self.decoder(self.norm(self.act(self.dense(hidden))))


def masked_lm_head_loss(
    activations, parameters, masks, structure, mode="masked", reduction="mean", ignore_index=-100, eps=1e-5
):
    state = {
        "embed.weight": parameters["embedding"],
        "dense.weight": parameters["head_weight"].t(),
        "dense.bias": parameters["head_bias"],
        "norm.weight": parameters["norm_weight"],
        "norm.bias": parameters["norm_bias"],
        "decoder.weight": parameters["embedding"],
        "decoder.bias": parameters["vocab_bias"],
    }
    head = Head(*parameters["embedding"].shape, eps)
    embeddings, logits = functional_call(head, state, (structure["tokens"], activations["hidden"]))
    labels = structure["labels"]
    eligible = masks["token_mask"] & masks["selected"] & labels.ne(ignore_index)
    predictor = logits
    if mode == "causal":
        predictor = logits.roll(1, dims=1)
        before = masks["token_mask"].roll(1, dims=1)
        before[:, 0] = False
        eligible = eligible & before
    criterion = nn.CrossEntropyLoss(reduction="none")
    flat = criterion(predictor.flatten(0, 1), labels.masked_fill(~eligible, -100).flatten())
    loss = flat.sum() / max(int(eligible.sum()), 1) if reduction == "mean" else torch.sum(flat)
    return {"embeddings": embeddings, "logits": logits, "token_loss": flat.reshape(labels.shape), "loss": loss}
