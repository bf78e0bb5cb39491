"""The arguments and results of an exercise's function."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import Any, Literal

from foldspec.definition.axes import length, names_in, solve

# Axes whose sizes are multiplied, such as ("B", "L").
Product = tuple[str, ...]
Sizes = Mapping[str, int]
Kind = Literal["float", "int", "bool"]
Returns = Literal["dict", "tuple", "tensor"]


@dataclass(frozen=True)
class Field:
    """One tensor. If it is no argument itself, `group` is the dict that holds it under `key`, or else its name.

    Ids lie in [low, below), and floats in [low, high], about `scale` from zero. An `optional` input may be None. An
    output with a `fixed_dtype` has that one whatever the inputs have, and a `detached` one must carry no gradient.
    """

    name: str
    kind: Kind
    axes: tuple[str, ...]
    meaning: str = ""
    group: str | None = None
    key: str | None = None
    differentiable: bool = False
    optional: bool = False
    low: float | None = None
    high: float | None = None
    below: str | None = None
    scale: float = 1.0
    fixed_dtype: str | None = None
    detached: bool = False

    def dtype(self, float_dtype: str) -> str:
        return self.fixed_dtype or {"float": float_dtype, "int": "int64", "bool": "bool"}[self.kind]

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(length(axis, sizes) for axis in self.axes)

    @property
    def axis_names(self) -> set[str]:
        """Those in its shape, and the one that its ids count."""
        return {name for axis in (*self.axes, self.below or "0") for name in names_in(axis)}

    @property
    def ordinary_size(self) -> float:
        return self.scale if self.low is None or self.high is None else (self.high - self.low) / 4

    @property
    def label(self) -> str:
        """How a solution reaches it."""
        return f'{self.group}["{self.key or self.name}"]' if self.group else self.name

    @property
    def shape_text(self) -> str:
        return f"[{', '.join(self.axes)}]"


@dataclass(frozen=True)
class Option:
    """A `required` one has no default. Its `default` is then only the plainest of its values."""

    name: str
    default: Any
    meaning: str = ""
    annotation: str = ""
    required: bool = False


@dataclass(frozen=True)
class Signature:
    """`parameters` are in the function's order, with "*" before those that are keywords alone.

    `tied` gives each axis that the options decide, with its formula. `nouns` say what an axis or a product of axes
    counts. `temporaries` are the shapes of what the reference holds beyond its inputs and outputs.
    """

    name: str
    parameters: tuple[str, ...]
    inputs: tuple[Field, ...]
    options: tuple[Option, ...]
    outputs: tuple[Field, ...]
    returns: Returns = "dict"
    tied: tuple[tuple[str, str], ...] = ()
    nouns: tuple[tuple[Product, str], ...] = ()
    temporaries: tuple[tuple[str, ...], ...] = ()

    def __getstate__(self) -> dict[str, object]:
        """A copy, since another thread may cache a property while this one is pickled."""
        return dict(vars(self))

    @cached_property
    def input(self) -> dict[str, Field]:
        return {field.name: field for field in self.inputs}

    @cached_property
    def output(self) -> dict[str, Field]:
        return {field.name: field for field in self.outputs}

    @cached_property
    def places(self) -> dict[str, tuple[str, str]]:
        """For each input that lies in a dict: the dict, and its key there."""
        return {field.name: (field.group, field.key or field.name) for field in self.inputs if field.group}

    @cached_property
    def dicts(self) -> list[str]:
        return [name for name in self.parameters if name != "*" and name not in (*self.input, *self.defaults)]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {option.name: option.default for option in self.options}

    @cached_property
    def omissible(self) -> list[str]:
        return [option.name for option in self.options if not option.required]

    @cached_property
    def unbounded_ids(self) -> list[str]:
        return [field.name for field in self.inputs if field.kind == "int" and field.axes and not field.below]

    @cached_property
    def interface(self) -> dict[str, Any]:
        """All that a candidate's process is told of the exercise."""
        optional = [*self.omissible, *(field.name for field in self.inputs if field.optional)]
        return {
            "parameters": self.parameters,
            "required": [name for name in self.parameters if name not in (*optional, "*")],
            "places": self.places,
            "dicts": self.dicts,
            "returns": self.returns,
        }

    @cached_property
    def float_dtypes(self) -> tuple[str, ...]:
        """Those that a case can have. Without a float input there is no choice."""
        if any(field.kind == "float" for field in self.inputs):
            return "float64", "float32"
        return ("float32",) if any(field.fixed_dtype == "float32" for field in self.outputs) else ("float64",)

    @cached_property
    def axes(self) -> list[str]:
        written = (axis for field in self.inputs + self.outputs for axis in (*field.axes, field.below or "0"))
        return list(dict.fromkeys(name for axis in written for name in names_in(axis)))

    @cached_property
    def free_axes(self) -> list[str]:
        return [axis for axis in self.axes if axis not in dict(self.tied)]

    @cached_property
    def shapes(self) -> list[tuple[str, ...]]:
        return [*(field.axes for field in self.inputs + self.outputs), *self.temporaries]

    @cached_property
    def products(self) -> list[Product]:
        """Each axis, and each product of axes that meet in a tensor: what code can compare with a threshold."""
        named = [[name for axis in shape for name in dict.fromkeys(names_in(axis))] for shape in self.shapes]
        found = {part: None for axes in named for count in range(len(axes)) for part in combinations(axes, count + 1)}
        # The count of multiplications is a product of all axes.
        whole = [] if any(set(part) == set(self.axes) for part in found) else [tuple(self.axes)]
        return sorted(filter(None, [*found, *whole]), key=len)

    def tied_sizes(self, options: Mapping[str, Any]) -> dict[str, int]:
        return {axis: length(formula, {**self.defaults, **options}) for axis, formula in self.tied}

    def sizes_from(self, shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]) -> dict[str, int]:
        """An axis that the shapes leave open is missing."""
        known = self.tied_sizes(options)
        given = [
            pair
            for name in self.input
            if name in shapes
            for pair in zip(self.input[name].axes, shapes[name], strict=True)
        ]
        for axis, size in given:
            if axis.isidentifier():
                known.setdefault(axis, size)
        for _ in range(len(self.axes) - len(known)):
            for axis, size in given:
                if len(unknown := set(names_in(axis)) - known.keys()) == 1:
                    known[min(unknown)] = solve(axis, min(unknown), known, size)
        return {axis: known[axis] for axis in self.axes if axis in known}

    def elements(self, sizes: Sizes) -> list[int]:
        """Of each input, each output and each temporary."""
        return [prod([length(axis, sizes) for axis in shape]) for shape in self.shapes]

    def declaration(self) -> str:
        """The `def` line, one parameter to a line."""
        texts = {"*": "*", **{name: f"{name}: dict" for name in self.dicts}}
        texts |= {x.name: f"{x.name}: torch.Tensor{' | None = None' if x.optional else ''}" for x in self.inputs}
        texts |= {
            x.name: f"{x.name}: {x.annotation}{'' if x.required else f' = {literal(x.default)}'}" for x in self.options
        }
        lines = "".join(f"    {texts[name]},\n" for name in self.parameters)
        results = {"dict": "dict[str, torch.Tensor]", "tuple": "tuple[torch.Tensor, ...]", "tensor": "torch.Tensor"}
        return f"def {self.name}(\n{lines}) -> {results[self.returns]}:"

    def dict_layout(self) -> list[str]:
        """One line for each dict argument, naming its keys."""
        return [
            f"{name}: {', '.join(key for group, key in self.places.values() if group == name) or 'nothing'}"
            for name in self.dicts
        ]


def literal(value: Any) -> str:
    """As Python source that needs only torch."""
    if isinstance(value, list | tuple):
        items = ", ".join(map(literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' if len(value) == 1 else ''})"
    return repr(value).replace("inf", "torch.inf") if isinstance(value, float) else repr(value)


def with_tuples(value: Any) -> Any:
    """What JSON made of a value that held tuples and no lists."""
    if isinstance(value, dict):
        return {key: with_tuples(each) for key, each in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def size_of(product: Product, sizes: Sizes) -> int:
    return prod(sizes[axis] for axis in product)


def product_text(product: Product) -> str:
    return " x ".join(product)
