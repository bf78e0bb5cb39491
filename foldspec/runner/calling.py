"""Calling a solution with torch tensors, and recording what it did."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from foldspec.runner import backward
from foldspec.runner.protocol import COTANGENT, Kind, Problem
from foldspec.runner.tracebacks import problem_from
from foldspec.runner.wire import Message
from foldspec.spec import tensors
from foldspec.spec.case import Array, Arrays

Tensors = dict[str, torch.Tensor]
_LARGEST_WATCHED = 10**5


class Caller:
    """`escapes` are exceptions that are the user's doing and not the solution's."""

    def __init__(self, escapes: tuple[type[BaseException], ...] = ()) -> None:
        self._escapes = escapes
        self._reusable: tuple[object, Tensors] = (None, {})
        self._earlier: list[Array] = []

    def call(self, function: Callable[..., Any], header: Mapping[str, Any], arrays: Arrays) -> Message:
        cotangents = {name.removeprefix(COTANGENT): arrays[name] for name in arrays if name.startswith(COTANGENT)}
        given = {name: arrays[name] for name in sorted(arrays) if not name.startswith(COTANGENT)}
        # A call without gradients is made as at inference time, for which a solution may have a path of its own.
        with torch.inference_mode(False), torch.set_grad_enabled(bool(cotangents)):
            inputs = self._inputs(given, header["layouts"], requires_grad=bool(cotangents))
            problems, results = self._run(function, header, given, inputs, cotangents)
        if problems:
            self._reusable = (None, {})
        return {"problems": [problem.as_list() for problem in problems]}, results

    def _inputs(self, given: Arrays, layouts: Mapping[str, str], *, requires_grad: bool) -> Tensors:
        """The last call's tensors are refilled where they fit, as a training loop would, to expose caches."""
        key = (requires_grad, [(name, array.shape, array.dtype) for name, array in given.items()])
        last_key, inputs = self._reusable
        if key == last_key and not layouts:
            for name, tensor in inputs.items():
                tensor.grad = None
                tensor.detach().copy_(torch.from_numpy(given[name].copy()))
        else:
            inputs = tensors.build(given, layouts, requires_grad=requires_grad)
        self._reusable = (None if layouts else key, inputs)
        return inputs

    def _run(
        self,
        function: Callable[..., Any],
        header: Mapping[str, Any],
        given: Arrays,
        inputs: Tensors,
        cotangents: Arrays,
    ) -> tuple[list[Problem], Arrays]:
        arguments = tensors.nest(inputs, header["groups"])
        states = {name: _state(tensor) for name, tensor in inputs.items()}
        earlier = [(array, array.tobytes()) for array in self._earlier]
        try:
            returned = function(**arguments, **header["options"])
        except self._escapes:
            raise
        except BaseException as error:
            return [problem_from(Kind.RAISED, error, "The call raised")], {}

        problems = [Problem(Kind.TOUCHED, change) for change in _changes(inputs, states)]
        if _identities(arguments) != _identities(tensors.nest(inputs, header["groups"])):
            problems.append(Problem(Kind.TOUCHED, "The call changed the entries of a dict that it was given."))
        if any(array.tobytes() != before for array, before in earlier):
            problems.append(Problem(Kind.OVERWROTE, "The call overwrote a tensor that the call before it returned."))
        outputs, flaws = _well_formed(returned, header["outputs"])
        problems += [Problem(Kind.MALFORMED, flaw) for flaw in flaws]
        results = {name: output.numpy(force=True) for name, output in outputs.items()}
        for name in results:
            if any(np.may_share_memory(results[name], array) for array in self._earlier):
                problems.append(Problem(Kind.OVERWROTE, f"{name} shares memory with what the call before returned."))
        self._earlier = [array for array in results.values() if array.size <= _LARGEST_WATCHED]
        if cotangents and cotangents.keys() <= outputs.keys():
            try:
                gradients, flaw = backward.gradients(outputs, cotangents, inputs, given)
                results |= gradients
                problems += [Problem(Kind.BACKWARD, flaw)] if flaw else []
            except self._escapes:
                raise
            except BaseException as error:
                problems.append(problem_from(Kind.BACKWARD, error, "Backward raised"))
        return problems, results


def _state(tensor: torch.Tensor) -> tuple[object, ...]:
    """The last two entries are the contents and the count of writes."""
    form = tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad, tensor.grad_fn
    return *form, tensor.numpy(force=True).tobytes(), tensor._version


def _changes(inputs: Tensors, states: Mapping[str, tuple[object, ...]]) -> Iterator[str]:
    for name, tensor in inputs.items():
        state = _state(tensor)
        if state[:-2] != states[name][:-2]:
            yield f"The call changed the shape, strides, dtype or autograd flags of {name}."
        elif state != states[name]:
            yield f"The call wrote to {name}."
        elif tensor.grad is not None:
            yield f"The call wrote to {name}.grad."


def _identities(arguments: Mapping[str, Any]) -> dict[str, object]:
    return {name: _identities(value) if isinstance(value, dict) else id(value) for name, value in arguments.items()}


def _well_formed(returned: object, wanted: Mapping[str, Any]) -> tuple[Tensors, list[str]]:
    if not isinstance(returned, dict):
        return {}, [f"The result is of type {type(returned).__name__}, not a dict."]
    flaws = [f"The result has an extra key, {str(key)[:50]!r}." for key in list(returned)[:10] if key not in wanted]
    outputs = {}
    for name, (dtype, shape) in wanted.items():
        value: Any = returned.get(name)
        if name not in returned:
            flaws.append(f"The result lacks the key {name}.")
        elif type(value) not in (torch.Tensor, torch.nn.Parameter):
            flaws.append(f"{name} is of type {type(value).__name__}, not a plain tensor.")
        elif value.layout != torch.strided or value.is_nested or not value.is_cpu:
            flaws.append(f"{name} is not a dense tensor on the CPU.")
        elif list(value.shape) != list(shape):
            flaws.append(f"{name} has shape {list(value.shape)}, not {list(shape)}.")
        elif value.dtype != getattr(torch, dtype):
            flaws.append(f"{name} has dtype {str(value.dtype).removeprefix('torch.')}, not {dtype}.")
        else:
            outputs[name] = value
    return outputs, flaws
