"""The head's stages as sympy expressions, for one position. Only the docs and the tests load this module."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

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


# The statement writes what a stage computes first, and then what scales it and what is added.
_LATER = (norm_weight, head_weight, embedding, eps, head_bias, norm_bias, vocab_bias)


class _InTheStatementsOrder(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: Any, order: Any = None) -> list[Any]:
        return sorted(
            expr.args, key=lambda term: (term.could_extract_minus_sign(), not term.is_Number, _lateness(term))
        )

    def _print_Mul(self, expr: Any) -> str:
        later = [factor for factor in expr.args if factor.is_Indexed and factor.base in _LATER]
        first = [factor for factor in expr.args if factor.is_Indexed and factor.base == u]
        if later:
            return f"{self._print(expr / later[0])} {self._print(later[0])}"
        if first and expr.has(sp.erf):
            return rf"\frac{{{self._print(first[0])} \left({self._print((2 * expr / first[0]).expand())}\right)}}{{2}}"
        return rf"\frac{{{self._print(first[0])}}}{{\sqrt{{2}}}}" if first else str(super()._print_Mul(expr))


def _lateness(term: Any) -> bool:
    return bool(getattr(term, "base", term) in _LATER)


def latex(expression: Any) -> str:
    return str(_InTheStatementsOrder().doprint(expression))


def written_out(channels: int, vocabulary: int, label: int) -> dict[Any, Any]:
    """Every element of every stage at these sizes, each in terms of the stages before it."""
    definitions = {}
    for _, left, right in STAGES:
        sized = right.subs({C: channels, V: vocabulary, y: label})
        index, count = (c, channels) if left.has(c) else (w, vocabulary if left.has(w) else 1)
        for position in range(count):
            definitions[left.subs(index, position)] = sized.subs(index, position).doit()
    return definitions
