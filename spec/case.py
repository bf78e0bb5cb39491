"""One call of an exercise's function, and what it should give."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldspec.spec.signature import Signature

Array = NDArray[Any]
Arrays = Mapping[str, Array]

FLOAT_DTYPES = ("float32", "float64")
LAYOUTS = ("transposed", "sliced", "expanded")
UNIT_ROUNDOFF = {"float32": 2.0**-24, "float64": 2.0**-53}

# Results are named by output, by GRADIENT + input, or CONNECTED: whether backward reached any input.
GRADIENT = "grad."
CONNECTED = "connected"


@dataclass(frozen=True, eq=False)
class Case:
    """Inputs as numpy arrays, so that making and judging cases needs no torch.

    `options` holds only what is passed; the rest is left to the solution's defaults. Gradients are those of
    sum(output * cotangent) over `cotangents`; with none, the call is made under no_grad.
    """

    signature: Signature = field(repr=False)
    arrays: Arrays
    options: Mapping[str, Any] = field(default_factory=dict)
    layouts: Mapping[str, str] = field(default_factory=dict)
    cotangents: Arrays = field(default_factory=dict)
    name: str = ""

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def option(self, name: str) -> Any:
        return self.options.get(name, self.signature.defaults[name])

    @cached_property
    def left_out(self) -> list[str]:
        return [name for name in self.signature.defaults if name not in self.options]

    @cached_property
    def float_names(self) -> list[str]:
        return [entry.name for entry in self.signature.inputs if entry.kind == "float"]

    @cached_property
    def dtype(self) -> str:
        return str(self[self.float_names[0]].dtype)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {
            axis: size
            for entry in self.signature.inputs
            for axis, size in zip(entry.axes, self[entry.name].shape, strict=True)
        }

    @cached_property
    def output_shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            entry.name: tuple(int(axis) if axis.isdigit() else self.sizes[axis] for axis in entry.axes)
            for entry in self.signature.outputs
        }

    @cached_property
    def input_elements(self) -> int:
        return sum(array.size for array in self.arrays.values())

    @cached_property
    def output_elements(self) -> int:
        return sum(prod(shape) for shape in self.output_shapes.values())

    @property
    def elements(self) -> int:
        return self.input_elements + self.output_elements

    def with_arrays(self, **arrays: Any) -> "Case":
        """A copy with some inputs replaced; each keeps its dtype."""
        cast = {name: np.asarray(values, dtype=self[name].dtype) for name, values in arrays.items()}
        return replace(self, arrays={**self.arrays, **cast})

    def with_options(self, **options: Any) -> "Case":
        return replace(self, options={**self.options, **options})

    def with_dtype(self, dtype: str) -> "Case":
        floats = {name: self[name].astype(dtype) for name in self.float_names}
        cotangents = {name: values.astype(dtype) for name, values in self.cotangents.items()}
        return replace(self, arrays={**self.arrays, **floats}, cotangents=cotangents)

    def take(self, axis: str, kept: Array) -> "Case":
        """A copy that holds only the positions `kept` of one axis, in that order."""

        def cut(arrays: Arrays) -> Arrays:
            return {name: take_along(self.signature.field(name).axes, arrays[name], axis, kept) for name in arrays}

        return replace(self, arrays=cut(self.arrays), cotangents=cut(self.cotangents))

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for a solution, as fresh torch tensors."""
        from foldspec.spec import tensors

        inputs = tensors.build(self.arrays, self.layouts, requires_grad=bool(self.cotangents))
        return {**tensors.nest(inputs, self.signature.groups), **self.options}


def take_along(axes: tuple[str, ...], values: Array, axis: str, kept: Array) -> Array:
    for position, name in enumerate(axes):
        if name == axis:
            values = values.take(kept, axis=position)
    return values


@dataclass(frozen=True, eq=False)
class Expected:
    """Right results by name. One without an entry in `tolerances` is compared exactly.

    `needs_float64` marks a case that float32 arithmetic could not be expected to get near.
    """

    values: Arrays
    tolerances: Arrays
    needs_float64: bool = False
