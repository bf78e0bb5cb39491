"""The declaration that fits one example call, as source."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from foldspec.comparing.axes import AxisSearch, FoundAxis, Lengths
from foldspec.comparing.example import STATE, ExampleCall, option_text
from foldspec.definition.hooks import error_text
from foldspec.definition.precision import COMPLEX, PRECISIONS
from foldspec.definition.torch_private import tree_leaves
from foldspec.numerics.reference import unfused
from foldspec.support.errors import FoldspecError

# Fewer zeros and ones than this may be ordinary floats.
_LEAST_MASK, _SAMPLE = 4, 10**5


class Inference:
    """`reference` takes the call's arguments by name, on the CPU. `trained` are the tensors that get gradients."""

    def __init__(self, call: ExampleCall, reference: Callable[..., Any], trained: list[str]) -> None:
        self._call, self._reference, self._trained = call, reference, trained
        self._example = {path: _on_the_cpu(each) for path, each in call.tensors.items()}
        self._varied = [path for path in self._example if not path.startswith(STATE)]
        given = {path: each.clone() for path, each in self._example.items()}
        try:
            self._result(given)
        except Exception as error:
            raise FoldspecError(f"on the example, the reference raises {error_text(error)}") from None
        changed = (path for path, each in given.items() if not torch.equal(each, self._example[path]))
        self._updated = list(dict.fromkeys(path.partition("[")[0] for path in changed))
        # 0 is an index into a table of any length.
        zeros = {path: torch.zeros_like(each) for path, each in self._example.items() if _holds_ids(each)}
        self._probe = self._example | (zeros if self._runs(self._example | zeros) else {})

    def decorator(self) -> str:
        call, axes = self._call, self._axes
        inputs = "".join(
            f"        {name!r}: {self._declared(name)},\n" for name in call.arguments if name not in call.options
        )
        limits = {
            x.name: ", ".join([f"least={x.least}"] * (x.least > 1) + [f"most={x.most}"] * bool(x.most)) for x in axes
        }
        settings = {
            "inputs": f"{{\n{inputs}    }}",
            "options": _dict_text({name: f"[{option_text(value)}]" for name, value in call.options.items()}),
            "axes": _dict_text({name: f"Axis({text})" for name, text in limits.items() if text}),
            "sizes": f"[{ {x.name: min(x.size, x.most or x.size) for x in axes} }]" if axes else "",
            "dtypes": repr(self._dtypes) if self._dtypes else "",
            "updates": repr(self._updated) if self._updated else "",
            "skip_nan": "True",
        }
        return (
            "@foldspec.exercise(\n" + "".join(f"    {key}={text},\n" for key, text in settings.items() if text) + ")\n"
        )

    @cached_property
    def _dtypes(self) -> list[str]:
        of_complex = {passed: real for real, passed in COMPLEX.items()}
        names = (str(each.dtype).removeprefix("torch.") for each in self._call.tensors.values())
        found = list(dict.fromkeys(of_complex.get(x, x) for x in names if x in (*PRECISIONS, *of_complex)))
        if len(found) > 1:
            raise FoldspecError(f"the example's floats must have one dtype, and have {' and '.join(found)}")
        return found

    @cached_property
    def _axes(self) -> list[FoundAxis]:
        lengths = {(path, x): size for path in self._varied for x, size in enumerate(self._example[path].shape)}
        return AxisSearch(lengths, self._runs_at, list(self._call.arguments)).axes()

    def _result(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        # torch's fused attention does not check all of its sizes.
        with torch.no_grad(), unfused(), warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            return [x for x in tree_leaves(self._reference(**self._call.with_tensors(tensors))) if torch.is_tensor(x)]

    def _runs(self, tensors: Mapping[str, Tensor], *, without_nan: bool = False) -> bool:
        try:
            results = self._result({path: each.clone() for path, each in tensors.items()})
        except Exception:
            return False
        return all(each.numel() and not (without_nan and each.isnan().any()) for each in results)

    def _runs_at(self, lengths: Lengths) -> bool:
        tensors = dict(self._probe)
        # Those that shrink go first.
        for (path, axis), size in sorted(
            lengths.items(), key=lambda each: each[1] / self._probe[each[0][0]].shape[each[0][1]]
        ):
            if size != tensors[path].shape[axis]:
                tensors[path] = tensors[path].index_select(axis, torch.arange(size) % tensors[path].shape[axis])
        return self._runs(tensors)

    def _declared(self, name: str) -> str:
        value = self._call.arguments[name]
        if isinstance(value, dict):
            return _dict_text({key: self._field(f"{name}[{key!r}]") for key in value})
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._field(f'{name}[{place}]') for place in range(len(value)))}]"
        return self._field(name)

    def _length_text(self, path: str, place: int) -> str:
        for axis in self._axes:
            if multiple := axis.multiples.get((path, place)):
                return axis.name if multiple == 1 else f"{multiple}*{axis.name}"
        return str(self._example[path].shape[place])

    def _field(self, path: str) -> str:
        values = self._example[path]
        shape = repr(" ".join(self._length_text(path, place) for place in range(values.dim())))
        if values.dtype == torch.bool:
            return f"Mask({shape})"
        if _holds_ids(values):
            return f"Index({', '.join([shape, *self._range_of_ids(path)])})"
        if not values.is_floating_point() and not values.is_complex():
            raise FoldspecError(f"{path} has dtype {values.dtype}; compare takes floats, int64, int32 and bools")
        is_of_bits = (
            values.numel() >= _LEAST_MASK
            and values.is_floating_point()
            and set(values.flatten()[:_SAMPLE].tolist()) == {0, 1}
        )
        if is_of_bits and path in self._varied and not self._call.tensors[path].requires_grad:
            return f"Mask({shape}, dtype=float)"
        return f"{'Complex' if values.is_complex() else 'Float'}({', '.join([shape, *self._range_of_floats(path)])})"

    def _range_of_floats(self, path: str) -> Iterator[str]:
        values = self._example[path]
        if not 0.5 <= (scale := float(values.abs().nan_to_num(0, 0).double().square().mean().sqrt()) or 1) <= 2:
            yield f"scale={scale:.1g}"
        if values.is_floating_point() and values.min() >= 0:
            yield from [] if self._runs(self._example | {path: -1 - values}, without_nan=True) else ["low=0"]
            if values.max() <= 1 and not self._runs(self._example | {path: 2 + values}, without_nan=True):
                yield "high=1"
        yield from [] if path in self._trained else ["grad=False"]

    def _range_of_ids(self, path: str) -> Iterator[str]:
        """Below the length that they count, if one does, and else within those of the example."""
        ids = self._example[path]

        def counts(length: int) -> bool:
            last, past = (self._runs(self._example | {path: torch.full_like(ids, x)}) for x in (length - 1, length))
            return last and not past

        lengths = [(x, place, size) for x, each in self._example.items() for place, size in enumerate(each.shape)]
        counted = {size for size in {size for *_, size in lengths if size > ids.max()} if counts(size)}
        fitting = [self._length_text(x, place) for x, place, size in lengths if size in counted and x != path]
        # Of several equal lengths, one that the ids do not have themselves is likeliest.
        fitting.sort(key=lambda text: any(text == self._length_text(path, place) for place in range(ids.dim())))
        yield f"below={fitting[0]!r}" if fitting else f"low={int(ids.min())}, below={int(ids.max()) + 1}"
        yield from ["dtype=torch.int32"] if ids.dtype == torch.int32 else []


def _on_the_cpu(tensor: Tensor) -> Tensor:
    """In at least float32, for which the CPU has every kernel."""
    values = tensor.detach().cpu()
    return values.to(torch.promote_types(values.dtype, torch.float32)) if values.is_floating_point() else values


def _holds_ids(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.int64, torch.int32)


def _dict_text(entries: Mapping[str, str]) -> str:
    return f"{{{', '.join(f'{key!r}: {text}' for key, text in entries.items())}}}" if entries else ""
