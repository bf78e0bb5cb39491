"""An nn.Module as an exercise's function: made anew, and called with a case's parameters and buffers."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from foldspec.definition.signature import OWN, TRAINING, Field, Signature


class StateMismatch(Exception):
    """The module has other parameters or buffers than the exercise."""


def constructed(
    kind: Any,
    signature: Signature,
    settings: Mapping[str, Any],
    dtype: torch.dtype,
    device: torch.device,
    kept: dict[object, Any] | None,
) -> nn.Module:
    """The last one is `kept` and used again, as a model's would be."""
    arguments = {name: settings[name] for name in signature.constructor or () if name in settings}
    key, usual = (kind, repr(arguments), dtype), torch.get_default_dtype()
    if kept is None or key not in kept:
        # So that the tables which it keeps for itself are as accurate as the case.
        torch.set_default_dtype(torch.promote_types(dtype, torch.float32))
        try:
            with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
                module: nn.Module = kind(**arguments).to(device, dtype)
        finally:
            torch.set_default_dtype(usual)
        if kept is None:
            return module
        kept.clear()
        kept[key] = module
    return kept[key]  # type: ignore[no-any-return]


def called(
    module: nn.Module,
    signature: Signature,
    tensors: Mapping[str, Tensor],
    settings: Mapping[str, Any],
    arguments: dict[str, Any],
) -> tuple[Any, dict[str, Tensor]]:
    """What it returns, and its state afterwards."""
    fields = {x.name.removeprefix(OWN): x for x in signature.state_under(settings)}
    state = {name: tensors[field.name] for name, field in fields.items()}
    if differences := list(_differences(module, fields, state)):
        raise StateMismatch(" ".join(differences[:6]))
    returned = torch.func.functional_call(module.train(settings[TRAINING]), state, (), arguments)
    return returned, {OWN + name: each for name, each in state.items()}


def _differences(module: nn.Module, fields: Mapping[str, Field], state: Mapping[str, Tensor]) -> Iterator[str]:
    """Further buffers are the module's own business."""
    own: dict[str, Any] = dict(module.named_buffers(remove_duplicate=False))
    own |= dict(module.named_parameters(remove_duplicate=False))
    for name, field in fields.items():
        shape = list(state[name].shape)
        if name not in own:
            yield f"It lacks the {field.state} {name}, of shape {shape}."
        elif list(own[name].shape) != shape:
            yield f"Its {field.state} {name} has shape {list(own[name].shape)}, not {shape}."
        elif (field.state == "parameter") != (isinstance(own[name], nn.Parameter) and own[name].requires_grad):
            yield f"{name} must be a {'trainable parameter' if field.state == 'parameter' else 'buffer'}."
    known = {id(own[name]) for name in fields.keys() & own.keys()}
    for name, each in module.named_parameters():
        if id(each) not in known and each.requires_grad:
            yield f"It has a parameter {name}, of shape {list(each.shape)}, which is not asked for."
