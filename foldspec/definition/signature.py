"""The arguments and results of an exercise's function."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from textwrap import indent
from typing import Any, Literal

from foldspec.definition.axes import length, names_in, solve
from foldspec.definition.precision import DEFAULT_DTYPES, FLOAT32, FLOAT64, PRECISIONS

# Axes whose sizes are multiplied, such as ("B", "L").
Product = tuple[str, ...]
Sizes = Mapping[str, int]
Kind = Literal["float", "int", "bool"]
Returns = Literal["dict", "tuple", "list", "tensor", "none"]

# The one axis that a case has for `...`, and the option that says, as for reshape, how the function sees it.
ELLIPSIS, ELLIPSIS_SHAPE = "ellipsis", "ellipsis_shape"
# The option that chooses a module's mode, and what stands before the name of its parameter or buffer.
TRAINING, OWN = "training", "self."
CPU, SIMULATED, CUDA = DEVICES = "cpu", "simulated", "cuda"


@dataclass(frozen=True)
class Field:
    """One tensor. If it is no argument itself, `group` is the dict that holds it under `key`, or else its name.

    Ids lie in [low, below), and floats in [low, high], about `scale` from zero. An `optional` input may be None. An
    output with a `fixed_dtype` has that one whatever the inputs have, and a `detached` one must carry no gradient.

    The function sees an input `passed_as` another dtype, or after the map whose source is `through`, and so with its
    `constraint`. A complex tensor has a last axis of 2 here. A module's `state` is there only where each option that
    it `needs` has one of those values. An output's `role` is "updated" for an input after the call, and "length" for
    that of the axis at which another `varies` with the data; that axis has only the room that a case keeps for it.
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
    passed_as: str = ""
    through: str = ""
    constraint: str = ""
    is_updated: bool = False
    state: str = ""
    needs: tuple[tuple[str, tuple[Any, ...]], ...] = ()
    role: str = ""
    varies: int | None = None

    def dtype(self, float_dtype: str) -> str:
        """That of a case's array."""
        return self.fixed_dtype or {"float": PRECISIONS[float_dtype].held_as, "int": "int64", "bool": "bool"}[self.kind]

    def storage(self, float_dtype: str) -> str:
        """That of a solution's tensor."""
        follows = self.kind == "float" and not self.fixed_dtype
        return PRECISIONS[float_dtype].storage if follows else self.dtype(float_dtype)

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(length(axis, sizes) for axis in self.axes)

    def with_ellipsis(self, shape: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
        """A case's shape as the function sees it."""
        pairs = zip(self.axes, shape, strict=False)
        return [
            x for axis, size in pairs for x in (split_as(size, options[ELLIPSIS_SHAPE]) if axis == ELLIPSIS else [size])
        ]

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
        key = self.key or self.name
        is_listed = self.name == f"{self.group}[{key}]"
        return f'{self.group}["{key}"]' if self.group and not is_listed else self.name

    @property
    def passed_shape_text(self) -> str:
        axes = ["..." if x == ELLIPSIS else "any" if place == self.varies else x for place, x in enumerate(self.axes)]
        return f"[{', '.join(axes[:-1] if self.passed_as == 'complex' else axes)}]"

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

    `lists` are the arguments that are lists. A module has the parameters of its `constructor`. `canonical` is the
    source of a map after which results are compared, and `floor` the least tolerance, as rtol and atol.

    A solution is called in the `dtypes` and on the `device`, and is asked for the outputs in `only`. Where they are
    empty, that is the default dtypes and every output.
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
    lists: tuple[str, ...] = ()
    constructor: tuple[str, ...] | None = None
    canonical: str = ""
    forbidden: tuple[str, ...] = ()
    floor: tuple[float, float] | None = None
    dtypes: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    device: str = CPU

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Signature":
        parts = with_tuples(data)
        for key, kind in (("inputs", Field), ("outputs", Field), ("options", Option)):
            parts[key] = tuple(kind(**each) for each in parts[key])
        return cls(**parts)

    @cached_property
    def as_json(self) -> dict[str, Any]:
        """All that a candidate's process is told of the exercise."""
        return asdict(self)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the function takes a case's tensors as they are, and its results are judged as they are."""
        fields = self.inputs + self.outputs
        is_changed = any(x.passed_as or x.through or x.is_updated or x.role or ELLIPSIS in x.axes for x in fields)
        return not (is_changed or self.canonical or self.constructor is not None)

    @cached_property
    def asked(self) -> list[Field]:
        return [x for x in self.outputs if not self.only or x.name in (*self.only, *map(count_of, self.only))]

    @cached_property
    def returned(self) -> list[Field]:
        return [field for field in self.asked if not field.role]

    @cached_property
    def returned_by_the_reference(self) -> list[str]:
        return [field.name for field in self.outputs if not field.role]

    @cached_property
    def passed_options(self) -> list[Option]:
        return [each for each in self.options if each.name in (*self.parameters, *(self.constructor or ()))]

    def state_under(self, options: Mapping[str, Any]) -> list[Field]:
        given = {**self.defaults, **options}
        return [x for x in self.inputs if x.state and all(given[name] in values for name, values in x.needs)]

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
        """For each input that lies in a dict or a list: that, and its key there."""
        return {field.name: (field.group, field.key or field.name) for field in self.inputs if field.group}

    @cached_property
    def dicts(self) -> list[str]:
        return [name for name in self.parameters if name not in ("*", *self.input, *self.defaults, *self.lists)]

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
    def optional(self) -> list[str]:
        return [*self.omissible, *(field.name for field in self.inputs if field.optional)]

    @cached_property
    def float_dtypes(self) -> tuple[str, ...]:
        """Those that a case can have, the widest first. Without a float input there is no choice."""
        if self.has_floats:
            return self.dtypes or DEFAULT_DTYPES
        return ((FLOAT32 if any(field.fixed_dtype == FLOAT32.name for field in self.outputs) else FLOAT64).name,)

    @cached_property
    def has_floats(self) -> bool:
        return any(field.kind == "float" for field in self.inputs)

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

    def declaration(self, body: str = "") -> str:
        """The `def` line, one parameter to a line, and the `body` below it. For a module, those of both methods."""
        results = {"dict": "dict[str, torch.Tensor]", "tuple": "tuple[torch.Tensor, ...]", "list": "list[torch.Tensor]"}
        result = (results | {"tensor": "torch.Tensor", "none": "None"})[self.returns]
        if self.constructor is None:
            return self._definition(self.name, self.parameters, result) + indent(body, "    ")
        first = self._definition("__init__", ("self", *self.constructor), "None") + "\n    super().__init__()"
        second = self._definition("forward", ("self", *self.parameters), result) + indent(body, "    ")
        return f"class {self.name}(torch.nn.Module):\n" + indent(f"{first}\n\n{second}", "    ")

    def _definition(self, name: str, parameters: tuple[str, ...], result: str) -> str:
        texts = {"*": "*", "self": "self", **{each: f"{each}: int" for each in self.axes}}
        texts |= {each: f"{each}: dict" for each in self.dicts} | {x: f"{x}: list[torch.Tensor]" for x in self.lists}
        texts |= {x.name: f"{x.name}: torch.Tensor{' | None = None' if x.optional else ''}" for x in self.inputs}
        texts |= {
            x.name: f"{x.name}: {x.annotation}{'' if x.required else f' = {literal(x.default)}'}" for x in self.options
        }
        lines = "".join(f"    {texts[each]},\n" for each in parameters)
        return f"def {name}(\n{lines}) -> {result}:"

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
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return repr(value).replace("inf", "torch.inf") if isinstance(value, float) else repr(value)


def with_tuples(value: Any) -> Any:
    """What JSON made of a value that held tuples and no lists."""
    if isinstance(value, dict):
        return {key: with_tuples(each) for key, each in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def split_as(size: int, pattern: Sequence[int]) -> list[int]:
    return [size // -prod(pattern) if each < 0 else each for each in pattern]


def count_of(output: str) -> str:
    return f"len({output})"


def size_of(product: Product, sizes: Sizes) -> int:
    return prod(sizes[axis] for axis in product)


def product_text(product: Product) -> str:
    return " x ".join(product)
