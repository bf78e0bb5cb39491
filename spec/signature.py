"""The arguments and results of an exercise's function."""

from dataclasses import dataclass
from typing import Literal

Setting = str | int | float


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
    name: str
    inputs: tuple[Field, ...]
    options: tuple[Option, ...]
    outputs: tuple[Field, ...]

    @property
    def groups(self) -> dict[str, str]:
        return {field.name: field.group for field in self.inputs if field.group}

    @property
    def required(self) -> list[str]:
        return list(dict.fromkeys(field.group or field.name for field in self.inputs))

    @property
    def defaults(self) -> dict[str, Setting]:
        return {option.name: option.default for option in self.options}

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
