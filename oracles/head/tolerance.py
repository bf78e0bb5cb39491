"""Per-element tolerances for the head, from simulated rounding. docs/tolerances.md gives the method."""

import math
from dataclasses import dataclass

import numpy as np

from foldspec.oracles.head.exact import cotangent, eligible_targets, exact, rows
from foldspec.oracles.rounding import Rounding, dot_growth, sum_growth
from foldspec.spec.case import CONNECTED, GRADIENT, UNIT_ROUNDOFF, Array, Case, Expected

# Past these, rounding alone decides the normalised values or the probabilities.
_KAPPA_LIMIT = 0.01
_LOGIT_TOLERANCE_LIMIT = 1.0
# Past this, cubes of the standard deviation leave float32's range.
_FLOAT32_REACH = 1e10

_erfc = np.frompyfunc(math.erfc, 1, 1)


@dataclass(frozen=True)
class _Head:
    """The noisy runs of each stage up to the logits, and the magnitudes that later stages round against."""

    u: Array
    cdf: Array
    rstd: Array
    normalised: Array
    normalised_size: Array
    z: Array
    z_size: Array
    logits: Array
    amplification: float


@dataclass(frozen=True)
class _Targets:
    rows: Array
    predictors: Array
    labels: Array
    divisor: int


def expect(case: Case) -> Expected | None:
    noisy, inputs = Rounding(case.dtype), {name: case[name].astype(np.float64) for name in case.float_names}
    head = _head(case, inputs, noisy)
    tolerances = {"logits": noisy.tolerance(head.logits)}

    def says_something_in(dtype: str) -> bool:
        unit = UNIT_ROUNDOFF[dtype]
        in_range = head.rstd[0].min() > 1 / _FLOAT32_REACH and head.rstd[0].max() < _FLOAT32_REACH
        return bool(
            unit * head.amplification < _KAPPA_LIMIT
            and tolerances["logits"].max() * unit / UNIT_ROUNDOFF[case.dtype] < _LOGIT_TOLERANCE_LIMIT
            and (in_range or dtype == "float64")
        )

    if not says_something_in(case.dtype):
        return None
    values, targets = exact(case), _targets(case)
    log_total, losses = _losses(head, targets, noisy)
    if targets.rows.size:
        tolerances["token_loss"] = np.zeros(len(head.u[0]))
        tolerances["token_loss"][targets.rows] = noisy.tolerance(losses)
        size = sum_growth(targets.rows.size) * np.abs(losses[0]).sum()
        tolerances["loss"] = noisy.tolerance(losses.sum(axis=1), size) / targets.divisor
    else:
        tolerances |= {name: np.zeros(values[name].shape) for name in ("token_loss", "loss")}
    if case.cotangents and CONNECTED not in values:
        d_logits = _logit_gradient(case, head, targets, log_total, losses, noisy)
        tolerances |= {GRADIENT + name: slack for name, slack in _backward(case, inputs, head, d_logits, noisy).items()}
    shaped = {name: np.reshape(slack, values[name].shape) for name, slack in tolerances.items()}
    return Expected(values, shaped, needs_float64=not says_something_in("float32"))


def _mean(values: Array) -> Array:
    return np.asarray(values.mean(axis=-1, keepdims=True))


def _head(case: Case, inputs: dict[str, Array], noisy: Rounding) -> _Head:
    channels, eps = case.sizes["C"], case.option("eps")
    hidden, weight, table = rows(inputs["hidden"]), inputs["head_weight"], inputs["embedding"]
    u_size = abs(hidden) @ abs(weight) + abs(inputs["head_bias"])
    u = noisy((hidden @ weight + inputs["head_bias"])[None], dot_growth(channels + 1) * u_size)
    cdf = np.asarray(_erfc(u / -math.sqrt(2)), dtype=np.float64) / 2
    # 1 + erf cancels in the left tail, so GELU's error follows its input and not its result.
    a = noisy(u * cdf, 2 * abs(u[0]))

    m = noisy(_mean(a), sum_growth(channels) * _mean(abs(a[0])))
    v = _mean(np.square(a - m)) + eps
    rstd = 1 / np.sqrt(noisy(v, dot_growth(channels + 1) * v[0]))
    normalised = (a - m) * rstd
    normalised_size = abs(normalised[0]) + rstd[0] * (abs(a[0]) + _mean(abs(a[0])))
    normalised = noisy(normalised, normalised_size)
    scale, shift = inputs["norm_weight"], inputs["norm_bias"]
    z_size = abs(normalised[0] * scale) + abs(shift)
    z = noisy(normalised * scale + shift, z_size)

    logit_size = dot_growth(channels + 1) * (z_size @ abs(table).T + abs(inputs["vocab_bias"]))
    logits = noisy(z @ table.T + inputs["vocab_bias"], logit_size)
    amplification = float((rstd[0] * u_size).max())
    return _Head(u, cdf, rstd, normalised, normalised_size, z, z_size, logits, amplification)


def _targets(case: Case) -> _Targets:
    found = eligible_targets(case)
    columns = np.array([(each.row, each.predictor, each.label) for each in found], dtype=np.int64).reshape(-1, 3)
    divisor = max(len(found), 1) if case.option("reduction") == "mean" else 1
    return _Targets(columns[:, 0], columns[:, 1], columns[:, 2], divisor)


def _losses(head: _Head, targets: _Targets, noisy: Rounding) -> tuple[Array, Array]:
    scores = head.logits[:, targets.predictors]
    top = scores.max(axis=-1)
    log_total = top + np.log(np.exp(scores - top[..., None]).sum(axis=-1))
    log_total = noisy(log_total, abs(log_total[0]) + dot_growth(scores.shape[-1]))
    picked = head.logits[:, targets.predictors, targets.labels]
    return log_total, noisy(log_total - picked, abs(log_total[0]) + abs(picked[0]))


def _logit_gradient(
    case: Case, head: _Head, targets: _Targets, log_total: Array, losses: Array, noisy: Rounding
) -> Array:
    direct = rows(cotangent(case, "logits"))
    own, shared = rows(cotangent(case, "token_loss"))[targets.rows, None], cotangent(case, "loss") / targets.divisor
    probabilities = np.exp(head.logits[:, targets.predictors] - log_total[..., None])
    one_hot = targets.labels[:, None] == np.arange(case.sizes["V"])

    d_logits, size = np.tile(direct, (len(head.logits), 1, 1)), abs(direct)
    d_logits[:, targets.predictors] += (own + shared) * (probabilities - one_hot)
    # The loss enters because logsumexp(x - x[y]) rounds its arguments at the size of the loss.
    size[targets.predictors] += (2 + abs(losses[0, :, None])) * (abs(own) + abs(shared)) * (probabilities[0] + one_hot)
    return noisy(d_logits, size)


def _backward(case: Case, inputs: dict[str, Array], head: _Head, d_logits: Array, noisy: Rounding) -> dict[str, Array]:
    hidden, weight, table = rows(inputs["hidden"]), inputs["head_weight"], inputs["embedding"]
    (count, channels), vocabulary = hidden.shape, len(table)

    # Later stages round against this and not d_z, since a solution may sum over the vocabulary last.
    d_z_size = abs(d_logits[0]) @ abs(table)
    d_z = noisy(d_logits @ table, dot_growth(vocabulary) * d_z_size)
    d_normalised = d_z * inputs["norm_weight"]
    d_size = d_z_size * abs(inputs["norm_weight"])
    d_normalised = noisy(d_normalised, d_size)
    through_mean = noisy(_mean(d_normalised), sum_growth(channels) * _mean(d_size))
    through_variance = noisy(
        _mean(d_normalised * head.normalised), dot_growth(channels) * _mean(d_size * head.normalised_size)
    )
    d_a = noisy(
        head.rstd * (d_normalised - through_mean - head.normalised * through_variance),
        head.rstd[0] * (d_size + abs(through_mean[0]) + head.normalised_size * abs(through_variance[0])),
    )
    slope = noisy(head.cdf + head.u * np.exp(np.square(head.u) / -2) / math.sqrt(2 * math.pi), 2.0)
    d_u = noisy(d_a * slope, abs(d_a[0] * slope[0]))

    lookup_size = np.zeros_like(table)
    np.add.at(lookup_size, case["tokens"], abs(cotangent(case, "embeddings")))
    table_size = dot_growth(count + 1) * (abs(d_logits[0]).T @ head.z_size) + sum_growth(count + 1) * lookup_size

    def summed_over_rows(terms: Array, size: Array) -> Array:
        return noisy.tolerance(terms.sum(axis=1), sum_growth(count) * size.sum(axis=0))

    return {
        "hidden": noisy.tolerance(d_u @ weight.T, dot_growth(channels) * (abs(d_u[0]) @ abs(weight).T)),
        "embedding": noisy.tolerance(d_logits.swapaxes(1, 2) @ head.z, table_size),
        "head_weight": noisy.tolerance(hidden.T @ d_u, dot_growth(count) * (abs(hidden).T @ abs(d_u[0]))),
        "head_bias": summed_over_rows(d_u, abs(d_u[0])),
        "norm_weight": summed_over_rows(d_z * head.normalised, d_z_size * head.normalised_size),
        "norm_bias": summed_over_rows(d_z, d_z_size),
        "vocab_bias": summed_over_rows(d_logits, abs(d_logits[0])),
    }
