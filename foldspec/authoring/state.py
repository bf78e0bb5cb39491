"""The parameters and buffers of an exercise that is a module, found by constructing it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from foldspec.authoring.formulas import formula_for
from foldspec.definition.declaration import Declaration
from foldspec.definition.hooks import error_text
from foldspec.definition.parameters import with_tied_axes
from foldspec.definition.signature import OWN, Field, Signature
from foldspec.definition.validity import suggestion
from foldspec.support.errors import FoldspecError

_PROBES = 60
# Several layers of such weights neither vanish nor saturate at the sizes of small cases.
_WEIGHT_SCALE = 0.5

Settings = Mapping[str, Any]


def with_state(declaration: Declaration, kind: Any) -> Signature:
    probes, signature = _probes(declaration, kind), declaration.signature
    names = dict.fromkeys(name for _, state in probes for name in state)
    if strays := [name for name in declaration.state if name not in names]:
        known = [*signature.parameters, *names]
        raise FoldspecError(f"{strays[0]} is declared, but is no parameter or buffer. {suggestion(strays[0], known)}")
    fields = (_field(name, declaration.state.get(name), probes) for name in names)
    return with_tied_axes(replace(signature, inputs=(*signature.inputs, *fields)))


def _probes(declaration: Declaration, kind: Any) -> list[tuple[Settings, dict[str, Any]]]:
    """Some settings may not go together, as a width that the heads do not divide."""
    signature, rng, fault = declaration.signature, np.random.default_rng(0), ""
    probes: list[tuple[Settings, dict[str, Any]]] = []
    listed = {name: [default, *declaration.option_values.get(name, ())] for name, default in signature.defaults.items()}
    for _ in range(20 * _PROBES):
        choices = {x: listed.get(x, range(1, 25)) for x in signature.constructor or () if x != "*"}
        settings = {name: each[rng.integers(len(each))] for name, each in choices.items()}
        try:
            module = kind(**settings)
        except Exception as error:
            fault = error_text(error)
            continue
        own = dict(module.named_parameters()) | dict(module.named_buffers())
        probes.append((settings, {name: own[name] for name in module.state_dict() if name in own}))
        if len(probes) == _PROBES:
            break
    if not probes:
        raise FoldspecError(f"the constructor raises {fault}")
    return probes


def _field(name: str, declared: Field | None, probes: list[tuple[Settings, dict[str, Any]]]) -> Field:
    having = [(settings, state[name]) for settings, state in probes if name in state]
    first = having[0][1]
    state = "parameter" if isinstance(first, torch.nn.Parameter) and first.requires_grad else "buffer"
    if not declared:
        numbers = [
            {key: x for key, x in settings.items() if all(type(y[key]) is int for y, _ in having)}
            for settings, _ in having
        ]
        is_one_rank = all(each.dim() == first.dim() for _, each in having)
        axes = [formula_for([each.shape[x] for _, each in having], numbers) for x in range(first.dim() * is_one_rank)]
        if None in axes or not is_one_rank:
            raise FoldspecError(
                f'no formula was found for the shape of {name}. Declare it among the inputs, as Float("C")'
            )
        declared = _like(name, first, tuple(filter(None, axes)))
    is_buffer = state == "buffer"
    field = replace(declared, name=OWN + name, state=state, is_updated=is_buffer, needs=_needs(name, probes))
    return replace(field, differentiable=field.differentiable and not is_buffer)


def _like(name: str, tensor: torch.Tensor, axes: tuple[str, ...]) -> Field:
    if tensor.dtype == torch.bool:
        return Field("", "bool", axes)
    if not tensor.is_floating_point():
        return Field("", "int", axes, low=0, below="1000")
    if name.endswith("running_var"):
        return Field("", "float", axes, low=0)
    return Field("", "float", axes, differentiable=True, scale=_WEIGHT_SCALE if len(axes) > 1 else 1.0)


def _needs(name: str, probes: list[tuple[Settings, dict[str, Any]]]) -> tuple[tuple[str, tuple[Any, ...]], ...]:
    """The values of each option with which the module has it."""
    having = [settings for settings, state in probes if name in state]
    needs = {key: tuple(dict.fromkeys(each[key] for each in having)) for key in having[0]}
    lacking = [settings for settings, state in probes if name not in state]
    for key in sorted(needs, key=lambda each: -len(needs[each])):
        others = needs.keys() - {key}
        if all(any(settings[each] not in needs[each] for each in others) for settings in lacking):
            del needs[key]
    if any(all(settings[key] in values for key, values in needs.items()) for settings in lacking):
        raise FoldspecError(f"whether the module has {name} must follow from the values of single options")
    return tuple(needs.items())
