"""The head's stages as sympy expressions, for one position. Only the docs and the tests load this module."""

from typing import Any

import sympy as sp

C, V = sp.symbols("C V", integer=True, positive=True)
c, k, w, y = sp.symbols("c k w y", integer=True)
eps = sp.Symbol("varepsilon", positive=True)
mean, variance, token_loss = sp.symbols("m v ell", real=True)
hidden, u, a, z, logits = (sp.IndexedBase(name, real=True) for name in ("h", "u", "a", "z", "x"))
embedding, head_weight, head_bias = (sp.IndexedBase(name, real=True) for name in ("E", "W", "b"))
norm_weight, norm_bias, vocab_bias = (sp.IndexedBase(name, real=True) for name in ("gamma", "beta", "d"))

LEGEND = (
    "h is one position of hidden, W is head_weight, b is head_bias, gamma is norm_weight, beta is norm_bias, "
    "E is embedding, d is vocab_bias, x are the logits and y is the label that they predict."
)

# (clause, left side, right side), in the order of evaluation.
STAGES: tuple[tuple[str, Any, Any], ...] = (
    ("dense", u[c], sp.Sum(hidden[k] * head_weight[k, c], (k, 0, C - 1)) + head_bias[c]),
    ("exact-gelu", a[c], u[c] * (1 + sp.erf(u[c] / sp.sqrt(2))) / 2),
    ("layer-norm", mean, sp.Sum(a[k], (k, 0, C - 1)) / C),
    ("layer-norm", variance, sp.Sum((a[k] - mean) ** 2, (k, 0, C - 1)) / C),
    ("layer-norm", z[c], (a[c] - mean) / sp.sqrt(variance + eps) * norm_weight[c] + norm_bias[c]),
    ("tied-decoder", logits[w], sp.Sum(z[k] * embedding[w, k], (k, 0, C - 1)) + vocab_bias[w]),
    ("token-loss", token_loss, sp.log(sp.Sum(sp.exp(logits[k]), (k, 0, V - 1))) - logits[y]),
)


def written_out(channels: int, vocabulary: int, label: int) -> dict[Any, Any]:
    """Every element of every stage at these sizes, each in terms of the stages before it."""
    definitions = {}
    for _, left, right in STAGES:
        sized = right.subs({C: channels, V: vocabulary, y: label})
        index, count = (c, channels) if left.has(c) else (w, vocabulary if left.has(w) else 1)
        for position in range(count):
            definitions[left.subs(index, position)] = sized.subs(index, position).doit()
    return definitions
