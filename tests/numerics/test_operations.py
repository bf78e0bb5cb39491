"""Each operation's float32 error lies within its simulated rounding, and ambiguity falls where it should."""

import pytest
import torch
from torch.nn import functional as F  # noqa: F401

from foldspec.definition.case import SAFETY
from foldspec.definition.precision import FLOAT32
from foldspec.numerics import arithmetic
from foldspec.numerics.reference import unfused
from foldspec.numerics.rounding import Rounding

UNIT = FLOAT32.unit
OPERATIONS = """
x.softmax(-1); x.log_softmax(0); x.logsumexp(-1); F.gelu(x); F.mish(x); F.elu(x); F.glu(x); F.logsigmoid(x); x.tanh()
F.normalize(x); F.rms_norm(x, [4]); F.layer_norm(x, [4]); F.group_norm(x[None], 2); x.std(-1); x.norm(); 2**x; x.tan()
x.atan2(y); (x / 9).acos(); x.expm1(); x.erfc(); x.cumprod(0); x.prod(1); x.cumsum(1); (x * y).sort().values; x % 0.7
(x * y).max(1)[0]; (x * y).amax(0); x.maximum(y); x.clamp(-0.3, 0.3); x.lerp(y, 0.3); x.addmm(x, y); x @ y[0]; x.trace()
x.index_add(0, i, y); x.scatter_reduce(0, i.expand(4, 4), y, "amax"); F.embedding(i, x); F.pad(x * y, (1, 1), value=0.1)
F.avg_pool1d(x[None], 2); F.max_pool2d(x[None], 2); F.conv1d(x[None], y[None]); F.cross_entropy(x, i)
F.huber_loss(x, y); x.clone().mul_(y).add_(1)
F.binary_cross_entropy_with_logits(x, y.sigmoid()); F.cosine_similarity(x, y); torch.cdist(x, y)
(x * y).masked_fill(x > 0, -1); x.float().sin().to(x.dtype); F.scaled_dot_product_attention(x, y, x); x + i * 0.1
torch.linalg.solve(x + 4 * torch.eye(4), y); torch.linalg.svdvals(x); torch.linalg.eigvalsh(x + x.T); x.det(); x.norm(3)
torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(y)); (torch.complex(x, y).conj() * 1j).exp().imag; x.clone().pow_(2)
F.interpolate(x[None], 6, mode="linear"); F.adaptive_max_pool1d(x, 3)
F.batch_norm(x, y[0] * 1, y[1].abs(), training=True); x + x.round(decimals=2)
"""


def cotangent(result):
    return torch.tensor([1.25, -0.5, 0.75] * 8, dtype=result.dtype)[: result.numel()].view(result.shape)


def simulated(expression, **values):
    rounding = Rounding(FLOAT32, follows_exactness=True)
    with unfused(), rounding:
        result = eval(expression, globals(), values)
        if result.requires_grad:
            result.backward(cotangent(result))
    return result, rounding.errors


@pytest.mark.parametrize(
    "expression", [each.strip() for line in OPERATIONS.strip().splitlines() for each in line.split(";")]
)
def test_float32_stays_within_half_of_a_tolerance_that_is_tight(expression):
    x, y = torch.randn(2, 4, 4, generator=torch.Generator().manual_seed(0))
    i, wide = torch.tensor([0, 2, 2, 1]), x.double().requires_grad_()
    result, errors = simulated(expression, x=wide, y=y.double(), i=i)
    narrow = eval(expression, globals(), {"x": x.requires_grad_(), "y": y, "i": i})
    narrow.backward(cotangent(narrow))
    for right, actual in ((result.detach(), narrow), (wide.grad, x.grad)):
        tolerance = SAFETY * UNIT * errors.variance_or_zeros(right).sqrt()
        assert ((actual - right).abs() <= tolerance / 2).all()
        assert tolerance.max() <= 1e-3 * right.abs().max()


@pytest.mark.parametrize(
    ("expression", "x", "ambiguities"),
    [
        ("x * 0.1 > 0.3", [3.0, 2.9, 3.0000001], [True, False, True]),
        ("x * 0.5 > 1.5", [3.0, 2.0], [False, False]),
        ("(x * x + 9).sqrt() >= 5", [4.0, 1.0], [False, False]),
        ("(x / 3).floor()", [3.0, 4.0], [True, False]),
        ("(x * 0.1).long() + 1", [10.0, 15.0], [True, False]),
        ("(x * 0.1).argmax()[None]", [7.0, 7.0000001, 1.0], [True]),
        ("(x * 2).argmax()[None]", [7.0, 7.0, 1.0], [False]),
        ("x.topk(3).indices", [7.0, 7.0, 1.0], [True, True, False]),
        ("x.sort(stable=True).indices", [7.0, 7.0, 1.0], [False, False, False]),
        ("x * 0.1 == (x / 10).max()", [7.0, 3.0], [True, False]),
        ("(y := x * 0.1) == y.max()", [7.0, 3.0], [False, False]),
        ("x[(x * 0.1 > 0.3).long()] * 2", [3.0, 9.0], [True, False]),
        ("(x * 0.1 > 0.3).masked_fill(torch.tensor([True, False]), False)", [3.0, 3.0], [False, True]),
    ],
)
def test_only_what_rounding_could_flip_is_ambiguous(expression, x, ambiguities):
    result, errors = simulated(expression, x=torch.tensor(x, dtype=torch.float64))
    assert errors.variance_or_zeros(result).isnan().tolist() == ambiguities


@pytest.mark.parametrize("values", [[1.58729, -1.58604], [0.7, -1.4, 0.7001], [1.1, 1.3, -1.3, -1.1]])
def test_runs_of_like_terms_that_cancel_may_be_added_in_order(values):
    terms = torch.tensor(values).repeat_interleave(2025)
    result, errors = simulated("x @ y", x=torch.ones(2, len(terms)).double(), y=terms[:, None].double())
    in_order = float(terms.numpy().cumsum()[-1])
    assert 0 < abs(in_order - result[0, 0]) <= SAFETY * UNIT * errors.variance(result)[0, 0].sqrt() / 2


@pytest.mark.parametrize(("rows", "terms", "columns"), [(40, 5, 3), (3, 40, 5), (5, 3, 40)])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_product_in_pieces_has_the_variance_of_the_whole(monkeypatch, batch, rows, terms, columns):
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.randn(*batch, *x, generator=generator).double() for x in ((rows, terms), (terms, columns)))

    def variance():
        with Rounding(FLOAT32) as rounding:
            result = a.sin() @ b.sin()
        return rounding.errors.variance(result)

    whole = variance()
    monkeypatch.setattr(arithmetic, "_PIECE", 16)
    torch.testing.assert_close(variance(), whole, rtol=1e-12, atol=0)


@pytest.mark.parametrize("product", ["*", "@"])
def test_a_product_of_two_zeros_has_the_product_of_their_errors(product):
    zero = "(x.exp().log() - x.exp().log())"
    result, errors = simulated(f"{zero} {product} {zero}", x=torch.ones(2, 2, dtype=torch.float64))
    assert not result.any()
    assert (SAFETY * UNIT * errors.variance(result).sqrt() > UNIT**2).all()


@pytest.mark.parametrize("expression", ["x @ y * 0.5 + 1e5", "x @ y / 2 + 1e5"])
def test_a_scaled_product_may_begin_its_sum_with_the_bias(expression):
    x, y = torch.randn(2, 4097, generator=torch.Generator().manual_seed(0))
    result, errors = simulated(expression, x=x[None].double(), y=y[:, None].double())
    in_order = float(torch.cat([torch.tensor([1e5]), x * y / 2]).numpy().cumsum()[-1])
    assert 0 < abs(in_order - result[0, 0]) <= SAFETY * UNIT * errors.variance(result)[0, 0].sqrt() / 4


def test_like_terms_may_each_be_added_to_the_bias():
    terms = torch.full((1, 8192), 0.0039)
    result, errors = simulated("x @ y + 1e5", x=terms.double(), y=torch.ones(8192, 1, dtype=torch.float64))
    in_order = float(torch.cat([torch.tensor([1e5]), terms[0]]).numpy().cumsum()[-1])
    assert 30 < abs(in_order - result[0, 0]) <= SAFETY * UNIT * errors.variance(result)[0, 0].sqrt()


@pytest.mark.parametrize("expression", ["F.layer_norm(x, [2])", "x / x.norm()"])
def test_a_norm_whose_cube_float32_cannot_hold_is_noted(expression):
    assert simulated(expression, x=torch.tensor([1e15, -1e15], dtype=torch.float64))[1].divisors[1] > 1e14


def test_the_distances_between_all_pairs_of_computed_points_may_be_expanded():
    x = 300 + torch.linspace(0, 1, 8, dtype=torch.float64)
    right, errors = simulated("((2 * x)[:, None] - 2 * (x + 0.1)).square()", x=x)
    p, q = 2 * x.float()[:, None], 2 * (x.float() + 0.1)
    assert ((p * p - 2 * p * q + q * q - right).abs() <= SAFETY * UNIT * errors.variance(right).sqrt()).all()
