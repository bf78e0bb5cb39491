"""One call of an exercise's function, and what it should give."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from foldspec.definition.axes import length
from foldspec.definition.packing import Cycle, Packed, as_arrays, as_stored, packed
from foldspec.definition.precision import FLOAT32, FLOAT64, PRECISIONS, Precision
from foldspec.definition.signature import Signature, Sizes
from foldspec.definition.sketch import FILLER, Sketch

if TYPE_CHECKING:
    from foldspec.definition.invocation import Invocation

Array = NDArray[Any]
Arrays = Mapping[str, Array]

# Besides these, "permuted-102" names an order of the axes in memory, outermost first.
LAYOUTS = (
    "transposed",
    "sliced",
    "expanded",
    "offset",
    "padded",
    "stepped",
    "shared",
    "transposed-offset",
    "transposed-padded",
)

# A tolerance is this many standard deviations.
SAFETY = 16
# In a low precision, the errors of so many different values must also have an RMS of at most so many.
_MANY_VALUES, _MOST_RMS = 64, 3
# An element is evidence only if its tolerance is below this share of its tensor's scale; in a low precision, the last.
INFORMATIVE, _INFORMATIVE_IF_LOW = 0.01, 1.0
# Results are named by output, by GRADIENT + input, or CONNECTED: whether backward reached any input.
GRADIENT = "grad."
CONNECTED = "connected"
# Before an output's name, among the layouts.
COTANGENT = "cotangent."

# Past this many elements in all, a case is large.
SMALL = 40_000
# Any solution must find the time and memory for a tiny case: a small one of so few elements, or such short axes.
_TINY, _TINY_AXIS = 3000, 4
# The results of a case with more elements are compared as sketches, which saves time and memory.
MOST_COMPARED_WHOLE = 2**17
# The most elements in one tensor of any case, and in all of them.
MOST_IN_A_TENSOR, MOST_IN_A_CASE = 2**27, 2**28

# The fields of a case that say how the call is made.
CALL_FIELDS = ("layouts", "frozen", "aliases", "autograd", "company", "other_options")
Autograd = Literal[
    "", "no_grad", "inference_mode", "forward_only", "upstream", "as_parameters", "backward_twice", "compiled"
]
Company = Literal[
    "",
    "after_no_grad",
    "after_inference_mode",
    "after_other_contents",
    "after_many_calls",
    "before_another_call",
    "before_many_calls",
]
CALL_PHRASES = {
    "no_grad": "under no_grad",
    "inference_mode": "under inference_mode",
    "forward_only": "with gradients on and no backward",
    "upstream": "on inputs that are no leaves",
    "as_parameters": "on inputs of type nn.Parameter",
    "backward_twice": "with two backward passes through one graph",
    "compiled": "with torch.compile switched on",
    "after_no_grad": "after the same call under no_grad",
    "after_inference_mode": "after the same call under inference_mode",
    "after_other_contents": "after a call on the same tensors with their contents reversed",
    "after_many_calls": "a second time, after up to 130 calls on other contents",
    "before_another_call": "with another call between it and its backward",
    "before_many_calls": "with many other calls between it and its backward",
}


@dataclass(frozen=True, eq=False)
class Case:
    """Inputs as numpy arrays, so that making and judging cases needs no torch.

    `options` holds only what is passed; the rest is left to the solution's defaults. An optional input that it sets
    to None is passed so, whatever its array holds. Gradients are those of
    sum(output * cotangent) over `cotangents`, for the float inputs that are not `frozen`. `aliases` maps an input to
    another whose very tensor is passed in its place. docs/formats.md describes `autograd`, `company` and
    `other_options`. A case that was drawn from factors has their `levels`, and one of a standard series has its `kind`.
    One in a `low_precision` holds float32 values, which are always rounded to that.
    """

    signature: Signature = field(repr=False)
    arrays: Arrays
    options: Mapping[str, Any] = field(default_factory=dict)
    layouts: Mapping[str, str] = field(default_factory=dict)
    cotangents: Arrays = field(default_factory=dict)
    name: str = ""
    frozen: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    autograd: Autograd = ""
    company: Company = ""
    other_options: Mapping[str, Any] = field(default_factory=dict)
    levels: Mapping[str, str] = field(default_factory=dict, repr=False)
    kind: str = field(default="", repr=False)
    low_precision: str = ""

    def __post_init__(self) -> None:
        """An edit of the values ends whatever depended on them."""
        if self.low_precision and self.precision.half:
            floats = [*self.float_names], [x for x in self.cotangents if not self.signature.output[x].fixed_dtype]
            for part, names in zip(("arrays", "cotangents"), floats, strict=True):
                vars(self)[part] = _rounded(vars(self)[part], names, self.precision)
        aliases = {name: other for name, other in self.aliases.items() if np.array_equal(self[name], self[other])}
        laid_out = (self.arrays.keys() - aliases.keys()) | {COTANGENT + name for name in self.cotangents}
        layouts = {name: how for name, how in self.layouts.items() if name in laid_out}
        vars(self).update(aliases=aliases, layouts=layouts, other_options=self.other_options if self.company else {})

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since another thread may cache a property while this one is pickled."""
        return dict(vars(self))

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def option(self, name: str) -> Any:
        return self.options.get(name, self.signature.defaults[name])

    @property
    def settings(self) -> dict[str, Any]:
        """The options that are passed, and the axes that a module's constructor takes."""
        axes = (name for name in self.signature.constructor or () if name in self.signature.free_axes)
        return {**self.options, **{name: self.sizes[name] for name in axes}}

    @cached_property
    def left_out(self) -> list[str]:
        return [name for name in self.signature.omissible if name not in self.options]

    @cached_property
    def float_names(self) -> list[str]:
        return [entry.name for entry in self.signature.inputs if entry.kind == "float"]

    @cached_property
    def trainable(self) -> list[str]:
        return [entry.name for entry in self.signature.inputs if entry.differentiable]

    @cached_property
    def tracked(self) -> list[str]:
        """The inputs that require gradients."""
        names = self.trainable if self.cotangents or self.autograd else []
        return [name for name in names if self.aliases.get(name, name) not in self.frozen]

    @property
    def differentiated(self) -> list[str]:
        return self.tracked if self.cotangents else []

    @cached_property
    def strided_inputs(self) -> dict[str, str]:
        return {name: layout for name, layout in self.layouts.items() if name in self.arrays}

    @property
    def call_fields(self) -> dict[str, Any]:
        """Those of the fields that are not the plain ones."""
        return {key: value for key in CALL_FIELDS if (value := vars(self)[key])}

    @cached_property
    def dtype(self) -> str:
        """The name of its precision."""
        if not self.float_names:
            return self.signature.float_dtypes[0]
        return self.low_precision or str(self.stored[self.float_names[0]].dtype)

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return self.signature.sizes_from({name: each.shape for name, each in self.stored.items()}, self.options)

    @cached_property
    def output_shapes(self) -> dict[str, tuple[int, ...]]:
        return {entry.name: entry.shape(self.sizes) for entry in self.signature.outputs}

    @cached_property
    def asked_shapes(self) -> dict[str, tuple[int, ...]]:
        return {entry.name: self.output_shapes[entry.name] for entry in self.signature.asked}

    def dtype_of(self, result: str) -> str:
        """As an array."""
        is_gradient = result.startswith(GRADIENT)
        return self.precision.held_as if is_gradient else self.signature.output[result].dtype(self.dtype)

    def shape_of(self, result: str) -> tuple[int, ...]:
        return (
            self.stored[result.removeprefix(GRADIENT)].shape
            if result.startswith(GRADIENT)
            else self.output_shapes[result]
        )

    @cached_property
    def tensor_sizes(self) -> tuple[int, ...]:
        """The elements of each input, and then of each output and temporary."""
        return tuple(self.signature.elements(self.sizes))

    @property
    def has_parameters(self) -> bool:
        """Whether the tracked inputs are of type nn.Parameter, by which code in evaluation may key a cache."""
        return self.autograd == "as_parameters" or (self.autograd, self.company) == ("no_grad", "after_other_contents")

    @property
    def input_elements(self) -> int:
        return sum(self.tensor_sizes[: len(self.signature.inputs)])

    @property
    def output_elements(self) -> int:
        return self.elements - self.input_elements

    @cached_property
    def elements(self) -> int:
        return sum(self.tensor_sizes)

    @property
    def is_small(self) -> bool:
        return self.elements <= SMALL

    @cached_property
    def is_tiny(self) -> bool:
        is_short = self.is_small and all(self.sizes[axis] <= _TINY_AXIS for axis in self.signature.free_axes)
        return self.elements <= _TINY or is_short

    @property
    def size_class(self) -> str:
        return "small" if self.is_small else "large"

    @property
    def equal_axes(self) -> int:
        return len(self.sizes) - len(set(self.sizes.values()))

    @property
    def sizes_text(self) -> str:
        return " ".join(f"{axis}={size}" for axis, size in self.sizes.items())

    @property
    def stored(self) -> Mapping[str, Packed]:
        """The inputs as they are held, for their shapes and dtypes."""
        return as_stored(self.arrays)

    def packed(self) -> "Case":
        if self.is_small:
            return self
        return replace(self, arrays=_repacked(self.arrays), cotangents=_repacked(self.cotangents))

    def with_arrays(self, **arrays: Any) -> "Case":
        """A copy with some inputs replaced; each keeps its dtype."""
        cast = {name: np.asarray(values, dtype=self.stored[name].dtype) for name, values in arrays.items()}
        return replace(self, arrays=as_arrays({**self.stored, **cast}))

    def with_options(self, **options: Any) -> "Case":
        return replace(self, options={**self.options, **options})

    def with_dtype(self, dtype: str) -> "Case":
        precision = PRECISIONS[dtype]
        floats = {name: _cast(self.stored[name], precision.held_as) for name in self.float_names}
        cotangents = {
            name: _cast(each, self.signature.output[name].dtype(dtype))
            for name, each in as_stored(self.cotangents).items()
        }
        low = dtype if precision.is_low else ""
        return replace(
            self, arrays=as_arrays({**self.stored, **floats}), cotangents=as_arrays(cotangents), low_precision=low
        )

    def in_other_dtypes(self) -> list["Case"]:
        return [self.with_dtype(each) for each in self.signature.float_dtypes if each != self.dtype]

    def with_plain_call(self) -> "Case":
        return replace(self, layouts={}, frozen=(), aliases={}, autograd="", company="")

    def with_contiguous_inputs(self) -> "Case":
        return replace(self, layouts={name: how for name, how in self.layouts.items() if name not in self.arrays})

    def with_defaults_passed(self) -> "Case":
        return self.with_options(**{name: self.option(name) for name in self.left_out})

    def take(self, axis: str, kept: Array) -> "Case":
        """A copy that holds only the positions `kept` of one axis, in that order. Ids that count them follow."""
        return self._refitted({**self.sizes, axis: len(kept)}, axis, kept)

    def with_option(self, name: str, value: Any) -> "Case":
        """Along an axis that the option decides, tensors lose positions, or repeat them."""
        sizes = self.sizes | self.signature.tied_sizes({**self.options, name: value})
        return (self if sizes == self.sizes else self._refitted(sizes)).with_options(**{name: value})

    def _refitted(self, sizes: Sizes, taken: str = "", kept: Array | None = None) -> "Case":
        def refit(values: Array, axes: tuple[str, ...]) -> Array:
            for position, axis in enumerate(axes):
                if axis == taken and kept is not None:
                    values = values.take(kept, axis=position)
                elif (size := length(axis, sizes)) != values.shape[position]:
                    values = values.take(np.arange(size) % values.shape[position], axis=position)
            return values

        arrays = {name: refit(self[name], self.signature.input[name].axes) for name in self.arrays}
        for entry in self.signature.inputs:
            if entry.below and (bound := length(entry.below, sizes)) != length(entry.below, self.sizes):
                ids = arrays[entry.name]
                if entry.below == taken and kept is not None:
                    ids = np.where(ids < 0, ids, np.searchsorted(kept, ids))
                arrays[entry.name] = np.asarray(np.minimum(ids, bound - 1))
        cotangents = {name: refit(each, self.signature.output[name].axes) for name, each in self.cotangents.items()}
        return replace(self, arrays=arrays, cotangents=cotangents)

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for a solution, as fresh torch tensors."""
        return self.invocation(None).arguments

    def invocation(self, target: Any) -> "Invocation":
        from foldspec.definition import tensors
        from foldspec.definition.invocation import Invocation

        place = tensors.Placement(self.precision.half)
        inputs = tensors.build(self.arrays, self.layouts, self.tracked, self.aliases, self.has_parameters, place)
        return Invocation(target, self.signature, inputs, self.settings)


def _repacked(arrays: Arrays) -> Arrays:
    """The same mapping if nothing changes, since cases that hold the same one share an answer."""
    shorter = packed(arrays)
    return arrays if all(map(is_, shorter.values(), as_stored(arrays).values())) else as_arrays(shorter)


def _cast(values: Packed, dtype: str) -> Packed:
    return values if values.dtype == dtype else _changed(values, lambda each: each.astype(dtype))


def _rounded(arrays: Arrays, names: list[str], precision: Precision) -> Arrays:
    """The same mapping if nothing changes, as above."""

    def rounded(values: Array) -> Array:
        return values if np.array_equal(near := precision.rounded(values), values) else near

    stored = as_stored(arrays)
    changed = {name: x for name in names if (x := _changed(stored[name], rounded)) is not stored[name]}
    return as_arrays({**stored, **changed}) if changed else arrays


def _changed(values: Packed, change: Callable[[Array], Array]) -> Packed:
    """A broadcast array stays one, and one that does not change stays itself."""
    if isinstance(values, Cycle):
        return values if (pattern := change(values.pattern)) is values.pattern else values._replace(pattern=pattern)
    core = values if all(values.strides) else values[tuple(slice(None if x else 1) for x in values.strides)]
    new = change(core)
    return values if new is core else new if core is values else np.broadcast_to(new, values.shape)


@dataclass(frozen=True, eq=False)
class Expected:
    """Right results by name. One without an entry in `tolerances` is compared exactly, and an element with an infinite
    tolerance is not judged. A result with an entry in `sketches` is known, and asked for, only as that sketch of it.

    `needs_float64` marks a case that float32 arithmetic could not be expected to get near. In a low precision, the
    errors of a whole tensor are judged too.
    """

    values: Arrays
    tolerances: Arrays
    needs_float64: bool = False
    sketches: Mapping[str, Sketch] = field(default_factory=dict)
    is_low_precision: bool = False

    @property
    def informative(self) -> float:
        return _INFORMATIVE_IF_LOW if self.is_low_precision else INFORMATIVE

    @property
    def is_ambiguous(self) -> bool:
        return any(each.max() == np.inf for each in self.tolerances.values())

    @property
    def is_ill_conditioned(self) -> bool:
        return all(np.isinf(self.tolerances.get(name, 0)).all() for name in self.values)

    def sketched(self, seed: int, whole: Collection[str] = ()) -> "Expected":
        """With a sketch in the place of each large result. Equal results get equal ones, to be stored once."""
        values, tolerances, sketches = dict(self.values), dict(self.tolerances), dict(self.sketches)
        for name, right in (each for each in self.values.items() if each[0] not in (*whole, *self.sketches)):
            rng, is_exact = np.random.default_rng([seed, right.size]), name not in tolerances or right.dtype.kind != "f"
            if sketch := Sketch.drawn(rng, right, exact=is_exact):
                allowed = tolerances.get(name, np.zeros(right.shape, np.int8))
                in_quadrature = self.is_low_precision and not is_exact
                values[name], tolerances[name] = sketch.of(right), sketch.tolerances(right, allowed, in_quadrature)
                sketches[name] = sketch
        return replace(self, values=values, tolerances=tolerances, sketches=sketches)

    def accepts(self, name: str, actual: Array) -> Array:
        """Which elements are right. NaN never is."""
        if name not in self.tolerances:
            return np.asarray(actual == self.values[name])
        return self._within(name, actual, self.tolerance_for(name, actual))

    def tolerance_for(self, name: str, actual: Array) -> Any:
        """Where the RMS of the errors is too large, the elements to blame are those that lie past its limit."""
        tolerance = self.tolerances.get(name, 0.0)
        return tolerance * (_MOST_RMS / SAFETY) if self.exceeds_the_rms(name, actual) else tolerance

    def exceeds_the_rms(self, name: str, actual: Array) -> bool:
        found = self.in_deviations(name, actual) if self.is_low_precision else None
        return bool(found and np.mean(found[1] ** 2) > _MOST_RMS**2)

    def in_deviations(self, name: str, actual: Array) -> tuple[Array, Array] | None:
        """The right values and the errors, each over its standard deviation. None if they are too few to average."""
        right, tolerance = self.values[name], self.tolerances.get(name)
        if tolerance is None or right.size < _MANY_VALUES or actual.dtype.kind != "f":
            return None
        counts = (tolerance > 0) & (tolerance < np.inf) & (right != 0) & np.isfinite(actual)
        right, deviation = right[counts].astype(np.float64), tolerance[counts] / SAFETY
        # Equal values round alike.
        if len(np.unique(right[:: len(right) // _MANY_VALUES**2 | 1])) < _MANY_VALUES:
            return None
        return right / deviation, (actual[counts] - right) / deviation

    def accepts_as_float32(self, name: str, actual: Array) -> Array:
        """Which elements of a float64 result would be right if it had been computed, or only held, in float32."""
        size, tolerance = np.abs(self.values[name].astype(np.float64)), self.tolerances.get(name, 0)
        slack = FLOAT32.unit / FLOAT64.unit
        if (sketch := self.sketches.get(name)) and sketch.is_of_exact_values:
            # Its tolerances are for the rounding of a whole projection, and each element is rounded once.
            slack /= len(sketch.weights)
        rounded = 2 * FLOAT32.unit * size + FLOAT32.underflow * ((size > 0) | (tolerance > 0))
        return self._within(name, actual, slack * tolerance + rounded)

    def _within(self, name: str, actual: Array, tolerance: Array) -> Array:
        right = self.values[name]
        with np.errstate(all="ignore"):
            error = np.asarray(np.subtract(actual, right, dtype=np.float64))
        np.abs(error, out=error)
        close = np.asarray(error <= tolerance)
        # Equal infinities differ by NaN.
        return close if close.all() else np.asarray(close | (actual == right))

    def scale(self, name: str) -> float:
        """The largest magnitude that the result is known to hold."""
        values = self.values[name]
        known = values[: len(self.sketches[name].places)] if name in self.sketches else values
        largest = max(float(known.max()), -float(known.min()))
        return largest if largest < FILLER else float(np.abs(known).max(where=np.abs(known) < FILLER, initial=0))
