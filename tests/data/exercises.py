"""Exercises of many shapes, each with right solutions that round in other ways, and a mistake that must be caught."""

import math

import torch
from hypothesis import strategies as st
from torch.nn import functional as F

import foldspec
from foldspec import Float, Index, Mask, exercise
from foldspec.generators import rngs


@exercise(inputs={"x": Float("B N 2*D"), "position": Index("B N", below=5000)}, options={"base": [10000.0, 100.0]})
def rotary(x, position, base=10000.0):
    half = x.shape[-1] // 2
    angle = position[..., None] * base ** (-torch.arange(half, dtype=x.dtype) / half)
    first, second = x.chunk(2, -1)
    return torch.cat([first * angle.cos() - second * angle.sin(), first * angle.sin() + second * angle.cos()], -1)


@rotary.solution
def rotary_in_complex_numbers(x, position, base=10000.0):
    half = x.shape[-1] // 2
    speed = torch.exp(-math.log(base) * torch.arange(0, 2 * half, 2, dtype=x.dtype) / (2 * half))
    turned = torch.complex(x[..., :half], x[..., half:]) * torch.polar(x.new_ones(()), position[..., None] * speed)
    return torch.cat([turned.real, turned.imag], -1)


rotary.mistake(
    "speeds-in-float32", "A hint.", {"dtype=x.dtype) / half)": "dtype=torch.float32).div(half).to(x.dtype))"}
)


@exercise(
    inputs={
        "x": Float("B C"),
        "norm": {"weight": Float("C"), "bias": Float("C")},
        "dense": {"weight": Float("2*H C"), "bias": Float("2*H")},
    },
    options={"eps": [1e-5, 0.1], "kind": ["gelu", "silu", "relu"]},
)
def transition(x, norm, dense, eps=1e-5, *, kind="gelu"):
    normed = F.layer_norm(x, x.shape[-1:], norm["weight"], norm["bias"], eps)
    gate, value = F.linear(normed, dense["weight"], dense["bias"]).chunk(2, -1)
    return getattr(F, kind)(gate) * value


@transition.solution
def transition_written_out(x, norm, dense, eps=1e-5, *, kind="gelu"):
    centred = x - x.mean(-1, keepdim=True)
    normed = centred * (centred.square().mean(-1, keepdim=True) + eps).rsqrt() * norm["weight"] + norm["bias"]
    gate, value = (torch.einsum("bc,hc->bh", normed, dense["weight"]) + dense["bias"]).chunk(2, -1)
    if kind == "relu":
        return gate.clamp(min=0) * value
    return value * gate * (gate.sigmoid() if kind == "silu" else (1 + torch.erf(gate / 2**0.5)) / 2)


transition.mistake(
    "tanh-gelu",
    "A hint.",
    {"getattr(F, kind)(gate)": 'getattr(F, kind)(gate, **{"approximate": "tanh"} if kind == "gelu" else {})'},
)


@exercise(inputs={"q": Float("B N D"), "k": Float("B M D"), "v": Float("B M E"), "mask": Mask("B M")})
def cross_attention(q, k, v, mask=None):
    return F.scaled_dot_product_attention(q, k, v, None if mask is None else mask[:, None])


cross_attention.condition("Each row has a key.")(lambda mask: mask is None or mask.any(-1))


@cross_attention.solution
def attention_by_logsumexp(q, k, v, mask=None):
    scores = q / q.shape[-1] ** 0.5 @ k.mT
    if mask is not None:
        scores = torch.where(mask[:, None], scores, torch.finfo(q.dtype).min)
    return (scores - scores.logsumexp(-1, keepdim=True)).exp() @ v


@cross_attention.mistake("finite-mask", "A hint.")
def attention_with_a_finite_mask(q, k, v, mask=None):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    return (scores if mask is None else scores.masked_fill(~mask[:, None], -1e9)).softmax(-1) @ v


@exercise(
    inputs={"logits": Float("B V"), "label": Index("B", below="V"), "temperature": Float("", low=0.5, high=2)},
    options={"smoothing": [0.0, 0.1]},
)
def smoothed_loss(logits, label, temperature, smoothing):
    return F.cross_entropy(logits / temperature, label, label_smoothing=smoothing)


@smoothed_loss.solution
def loss_written_out(logits, label, temperature, smoothing):
    scaled = logits * (1 / temperature)
    total = scaled.logsumexp(-1)
    own = total - scaled.gather(1, label[:, None])[:, 0]
    return ((1 - smoothing) * own + smoothing * (total - scaled.mean(-1))).sum() / len(label)


smoothed_loss.mistake("smoothing-ignored", "A hint.", {", label_smoothing=smoothing": ""})


@exercise(inputs={"points": Float("B N 3", scale=5)}, options={"k": [1, 3, 8]}, outputs=["distance", "index"])
def neighbours(points, k=3):
    return tuple(torch.cdist(points, points).topk(min(k, points.shape[1]), largest=False))


@neighbours.solution
def neighbours_by_sorting(points, k=3):
    squares = (points[:, :, None] - points[:, None]).square().sum(-1)
    index = squares.flip(-1).argsort(dim=-1, stable=True)[..., :k]
    index = points.shape[1] - 1 - index
    nearest = squares.gather(-1, index)
    return torch.where(nearest > 0, torch.where(nearest > 0, nearest, 1).sqrt(), 0), index


neighbours.mistake("farthest", "A hint.", {"largest=False": "largest=True"})


@exercise(inputs={"atoms": Float("B N+3 3")}, skip_nan=True)
def dihedrals(atoms):
    bonds = atoms[:, 1:] - atoms[:, :-1]
    a, b, c = bonds[:, :-2], bonds[:, 1:-1], bonds[:, 2:]
    first, second = torch.linalg.cross(a, b), torch.linalg.cross(b, c)
    return torch.atan2(b.norm(dim=-1) * (a * second).sum(-1), (first * second).sum(-1))


@dihedrals.condition("No three atoms in a row lie on a line.")
def bent(atoms):
    bonds = atoms[:, 1:] - atoms[:, :-1]
    return torch.linalg.cross(bonds[:, :-1], bonds[:, 1:]).norm(dim=-1) > 0


@dihedrals.solution
def dihedrals_by_projection(atoms):
    a, b, c = atoms[:, :-3] - atoms[:, 1:-2], atoms[:, 2:-1] - atoms[:, 1:-2], atoms[:, 3:] - atoms[:, 2:-1]
    b = b / b.norm(dim=-1, keepdim=True)
    v, w = (x - (x * b).sum(-1, keepdim=True) * b for x in (a, c))
    return torch.atan2((torch.linalg.cross(b, v) * w).sum(-1), (v * w).sum(-1))


dihedrals.mistake("mirrored", "A hint.", {"(a * second)": "(-a * second)"})


@exercise(inputs={"position": Index("B L", below=100000)}, options={"width": [2, 8, 64]})
def sinusoids(position, width=8):
    angle = position[..., None] / 10000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angle.sin(), angle.cos()], -1).flatten(-2)


@sinusoids.solution
def sinusoids_in_float64(position, width=8):
    angle = position[..., None].double() * torch.exp(-torch.arange(0, width, 2).double() * math.log(10000) / width)
    table = torch.zeros(*position.shape, width)
    table[..., 0::2], table[..., 1::2] = angle.sin(), angle.cos()
    return table


sinusoids.mistake(
    "halves",
    "A hint.",
    {"torch.stack([angle.sin(), angle.cos()], -1).flatten(-2)": "torch.cat([angle.sin(), angle.cos()], -1)"},
)


@exercise(inputs={"position": Index("N")}, options={"buckets": [8, 32]})
def logarithmic_buckets(position, buckets=32):
    distance = (position[:, None] - position).abs()
    exact = buckets // 2
    far = exact + (torch.log(distance.clamp(min=1) / exact) / math.log(128 / exact) * exact).long()
    return torch.where(distance < exact, distance, far.clamp(max=buckets - 1))


@logarithmic_buckets.solution
def buckets_in_float64(position, buckets=32):
    distance, exact = (position[:, None] - position).abs(), buckets // 2
    far = (distance.clamp(min=exact).double().log2() - math.log2(exact)) * exact / math.log2(128 / exact)
    return torch.where(distance < exact, distance, (exact + far.floor().long()).clamp(max=buckets - 1))


logarithmic_buckets.mistake("rounded", "A hint.", {"* exact).long()": "* exact).round().long()"})


@exercise(inputs={"x": Float("B C L"), "kernel": Float("K C 3")}, options={"padding": [(1, 1), (2, 0)]})
def pooled_convolution(x, kernel, padding=(1, 1)):
    features = F.conv1d(F.pad(x, padding), kernel)
    features[..., 0] *= 2
    return {"x": features.max(-1).values, "running": features.cumsum(-1).tanh()}


@pooled_convolution.solution
def convolution_by_windows(x, kernel, padding=(1, 1)):
    features = torch.einsum("bclw,kcw->bkl", F.pad(x, padding).unfold(-1, 3, 1), kernel)
    features = features * (1 + (torch.arange(x.shape[-1]) == 0))
    running = features @ torch.ones(x.shape[-1], x.shape[-1], dtype=x.dtype).triu()
    return {"running": 2 * torch.sigmoid(2 * running) - 1, "x": features.amax(-1)}


pooled_convolution.mistake("flipped", "A hint.", {", kernel)": ", kernel.flip(-1))"})


@exercise(inputs={"logits": Float("B V"), "allowed": Mask("B V")}, options={"lowest": [False, True]})
def banned_logits(logits, allowed, lowest=False):
    return (logits * 0.1).masked_fill(~allowed, torch.finfo(logits.dtype).min if lowest else -math.inf)


@banned_logits.solution
def banned_by_choice(logits, allowed, lowest=False):
    return torch.where(allowed, logits / 10, torch.finfo(logits.dtype).min if lowest else -math.inf)


banned_logits.mistake("finite", "A hint.", {"-math.inf": "-1e30"})


@exercise(inputs={"rotation": Float("N 3 3"), "points": Float("M 3", scale=5), "target": Float("N M 3", grad=False)})
def frame_error(rotation, points, target):
    local = torch.einsum("nji,mj->nmi", rotation, points)
    return ((local - target).square().sum(-1) + 1e-4).sqrt().clamp(max=10).mean()


@frame_error.strategy("rotation")
def rotations(N):
    return rngs().map(lambda rng: torch.linalg.qr(torch.tensor(rng.normal(size=(N, 3, 3)))).Q)


@frame_error.solution
def error_in_the_global_frame(rotation, points, target):
    """It is right only because nothing but the strategy's rotations is ever passed."""
    assert torch.allclose(rotation @ rotation.mT, torch.eye(3, dtype=points.dtype), atol=1e-5)
    errors = torch.linalg.vector_norm(F.pad(points @ rotation - target, (0, 1), value=0.01), dim=-1)
    return torch.minimum(errors, errors.new_tensor(10)).sum() / errors.numel()


frame_error.mistake("not-inverted", "A hint.", {"nji": "nij"})


@exercise(inputs={"x": Float("N C"), "group": Index("N", below="groups")}, options={"groups": [1, 3, 40]})
def group_statistics(x, group, groups):
    counts = torch.bincount(group, minlength=groups).clamp(min=1)[:, None]
    means = x.new_zeros(groups, x.shape[1]).index_add(0, group, x) / counts
    return means, F.softplus(x).var(0, correction=0), F.one_hot(group, groups).int()


@group_statistics.strategy("group")
def sorted_groups(N, groups):
    return st.lists(st.integers(0, groups - 1), min_size=N, max_size=N).map(sorted)


group_statistics.condition("Groups come in order.")(lambda group: group.diff() >= 0)


@group_statistics.solution
def statistics_by_products(x, group, groups):
    members = (group[:, None] == torch.arange(groups)).to(x.dtype)
    soft = torch.logaddexp(x, x.new_zeros(()))
    return members.T @ x / members.sum(0).clamp(min=1)[:, None], (soft - soft.mean(0)).square().mean(0), members.int()


group_statistics.mistake(
    "one-pass",
    "A hint.",
    {"F.softplus(x).var(0, correction=0)": "F.softplus(x).square().mean(0) - F.softplus(x).mean(0) ** 2"},
)


@foldspec.exercise(inputs={"x": Float("B L"), "decay": Float("B", low=0, high=1)})
def moving_average(x, decay):
    steps = [x[:, 0]]
    for t in range(1, x.shape[1]):
        steps.append(torch.lerp(x[:, t], steps[-1], decay))
    return torch.stack(steps, 1)


@moving_average.solution
def average_in_place(x, decay):
    result, state = x.new_empty(x.shape), x[:, 0]
    for t in range(x.shape[1]):
        result[:, t] = state = decay * state + (1 - decay) * x[:, t] if t else state
    return result


moving_average.mistake("swapped", "A hint.", {"x[:, t], steps[-1]": "steps[-1], x[:, t]"})
