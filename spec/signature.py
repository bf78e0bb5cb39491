"""The arguments and results of an exercise's function."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import Literal

Setting = str | int | float
# Axes whose sizes are multiplied, such as ("B", "L").
Product = tuple[str, ...]


@dataclass(frozen=True)
class Field:
    """One tensor. `group` is the dict argument that holds it, if it is not an argument itself."""

    name: str
    kind: Literal["float", "int", "bool"]
    axes: tuple[str, ...]
    meaning: str
    group: str | None = None

    def dtype(self, float_dtype: str) -> str:
        return {"float": float_dtype, "int": "int64", "bool": "bool"}[self.kind]

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(int(axis) if axis.isdigit() else sizes[axis] for axis in self.axes)

    @property
    def label(self) -> str:
        """How a solution reaches it."""
        return f'{self.group}["{self.name}"]' if self.group else self.name

    @property
    def shape_text(self) -> str:
        return f"[{', '.join(self.axes)}]"


@dataclass(frozen=True)
class Option:
    name: str
    default: Setting
    meaning: str


@dataclass(frozen=True)
class Signature:
    """`nouns` say what an axis or a product of axes counts."""

    name: str
    inputs: tuple[Field, ...]
    options: tuple[Option, ...]
    outputs: tuple[Field, ...]
    nouns: tuple[tuple[Product, str], ...] = ()

    def __getstate__(self) -> dict[str, object]:
        """A copy, since another thread may cache a property while this one is pickled."""
        return dict(vars(self))

    @cached_property
    def groups(self) -> dict[str, str]:
        return {field.name: field.group for field in self.inputs if field.group}

    @property
    def required(self) -> list[str]:
        return list(dict.fromkeys(field.group or field.name for field in self.inputs))

    @cached_property
    def defaults(self) -> dict[str, Setting]:
        return {option.name: option.default for option in self.options}

    @cached_property
    def axes(self) -> list[str]:
        return list(dict.fromkeys(axis for field in self.inputs for axis in field.axes))

    @cached_property
    def products(self) -> list[Product]:
        """Each axis, and each product of axes that meet in a tensor: what code can compare with a threshold."""
        named = [[axis for axis in field.axes if not axis.isdigit()] for field in self.inputs + self.outputs]
        found = {part: None for axes in named for count in range(len(axes)) for part in combinations(axes, count + 1)}
        # The count of multiplications is a product of all axes.
        whole = [] if any(set(part) == set(self.axes) for part in found) else [tuple(self.axes)]
        return sorted([*found, *whole], key=len)

    def elements(self, sizes: Mapping[str, int]) -> list[int]:
        """Of each input and output."""
        return [prod(field.shape(sizes)) for field in self.inputs + self.outputs]

    def field(self, name: str) -> Field:
        return next(field for field in self.inputs + self.outputs if field.name == name)

    def declaration(self) -> str:
        """The `def` line, one parameter to a line."""
        dicts = set(self.groups.values())
        parameters = [f"{name}: {'dict' if name in dicts else 'torch.Tensor'}" for name in self.required]
        parameters += [f"{name}: {type(value).__name__} = {value!r}" for name, value in self.defaults.items()]
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        return f"def {self.name}(\n{lines}) -> dict[str, torch.Tensor]:"

    def dict_layout(self) -> list[str]:
        """One line for each dict argument, naming its keys."""
        return [
            f"{group}: {', '.join(name for name, holder in self.groups.items() if holder == group)}"
            for group in dict.fromkeys(self.groups.values())
        ]


def size_of(product: Product, sizes: Mapping[str, int]) -> int:
    return prod(sizes[axis] for axis in product)


def product_text(product: Product) -> str:
    return " x ".join(product)
