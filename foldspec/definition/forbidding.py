"""The one name of an operation that torch spells in many ways: as a function, method, module or ATen operator."""

import re
from functools import cache

_BEFORE = "native|special|linalg|fft|safe|fused|unsafe|foreach|mkldnn|thnn|slow"
_AFTER = "backward|data|forward|legit|functional|no_training|no_update|with_update|impl_index|with_indices|ex|nd|loss"
_SAME = {
    "abs": "absolute",
    "acos": "arccos",
    "asin": "arcsin",
    "atan": "arctan",
    "atan2": "arctan2",
    "cat": "concat concatenate",
    "clamp": "clip",
    "cumsum": "cumulativesum",
    "div": "divide truedivide truediv rdiv rtruediv",
    "mul": "multiply rmul",
    "matmul": "rmatmul",
    "sub": "subtract rsub",
    "pow": "rpow floatpower",
    "sigmoid": "expit",
    "norm": "vectornorm",
    "inv": "inverse",
    "pinv": "pinverse",
    "var": "varmean",
    "std": "stdmean",
    "interpolate": "upsample upsamplenearest upsamplelinear upsamplebilinear upsamplebicubic upsampletrilinear",
    "binarycrossentropy": "bce",
    "binarycrossentropywithlogits": "bcewithlogits",
    "scaleddotproductattention": "scaleddotproductattentionmath scaleddotproductflashattentionforcpu",
    "conv": "convolution",
}
_USUAL = {other: name for name, others in _SAME.items() for other in others.split()}


@cache
def operation_named(spelling: str) -> str:
    """`nn.LayerNorm`, `F.layer_norm` and `aten::native_layer_norm` give the same. So do conv1d and conv2d."""
    name = re.split(r"[.:]", spelling.removesuffix("()"))[-1].strip("_")
    name = re.sub(rf"^(?:(?:{_BEFORE})_+)+|(?:_(?:{_AFTER}))+$|(?<=.)Loss$", "", name)
    name = re.sub(r"[123]d$", "", name.replace("_", "").lower())
    return _USUAL.get(name, name)
