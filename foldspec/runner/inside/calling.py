"""Calling a solution with torch tensors, and recording what it did."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from foldspec.definition import tensors
from foldspec.definition.case import COTANGENT, Array, Arrays
from foldspec.definition.packing import Cycle, Packed, unpacked
from foldspec.definition.signature import with_tuples
from foldspec.definition.sketch import Sketch
from foldspec.runner.inside import backward, compiling
from foldspec.runner.inside.other_layout import expected_moves
from foldspec.runner.inside.outputs import well_formed
from foldspec.runner.inside.returned import Returned
from foldspec.runner.inside.tracebacks import problem_from
from foldspec.runner.inside.tracing import Tracer
from foldspec.runner.protocol import PLACES, WEIGHTS, Kind, Problem

Tensors = dict[str, torch.Tensor]
# More than a ring of workspaces is likely to hold.
_OTHER_CALLS = {"before_another_call": 1, "before_many_calls": 33}


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    interface: Mapping[str, Any]
    header: Mapping[str, Any]
    given: Mapping[str, Packed]
    cotangents: Tensors

    def new_inputs(self) -> Tensors:
        return tensors.build(self.given, *(self.header[key] for key in ("layouts", "tracked", "aliases", "autograd")))

    def arguments(self, inputs: Tensors, options: str = "options") -> dict[str, Any]:
        return tensors.arguments(inputs, self.interface, with_tuples(self.header[options]))

    def unjudged(self, inputs: Tensors) -> list[Array]:
        """A call that is made only for what it may leave behind. Returns its outputs, if it gives any."""
        with suppress(Exception):
            returned = self.function(**self.arguments(inputs, "other_options"))
            return [output.numpy(force=True) for output in tensors.named(returned, self.header["outputs"]).values()]
        return []

    def raised(self, error: BaseException) -> Problem:
        problem = problem_from(Kind.RAISED, error, "The call raised")
        if not isinstance(error, KeyError) or not self.interface["dicts"] or not self.header["small"]:
            return problem
        moves = expected_moves(
            lambda given: self.function(**given), self.arguments(self.new_inputs()), self.interface["places"]
        )
        advice = f". If its keys are the intended ones, give fuzz or generate: --layout {','.join(moves)}"
        return replace(problem, message=problem.message + advice) if moves else problem


class Caller:
    """`escapes` are exceptions that are the user's doing and not the solution's."""

    def __init__(self, escapes: tuple[type[BaseException], ...] = (), *, traced: bool = False) -> None:
        self._escapes, self._tracer = escapes, Tracer() if traced else None
        self._reusable: tuple[object, Tensors] = (None, {})
        self._returned, self._is_tracing = Returned(), True

    def call(
        self,
        function: Callable[..., Any],
        interface: Mapping[str, Any],
        header: Mapping[str, Any],
        arrays: Mapping[str, Packed],
    ) -> tuple[dict[str, Any], Arrays]:
        started, compiled = time.thread_time(), header["autograd"] == "compiled"
        how: Callable[[], str] = str
        self._is_tracing = not compiled
        try:
            # The caller's own grad mode must not reach the solution.
            with torch.inference_mode(False), compiling.stance(compiled=compiled) as how:
                problems, results = self._staged(function, interface, header, arrays)
            results = {name: _as_asked(name, values, arrays) for name, values in results.items()}
        except (MemoryError, RuntimeError) as error:
            problems, results = [problem_from(Kind.RAISED, error, "Preparing or checking the call raised")], {}
        if problems:
            self._reusable = (None, {})
        reply = {"problems": [problem.as_list() for problem in problems], "seconds": time.thread_time() - started}
        reply |= {"compiled": how()} if compiling.may_compile() else {}
        return reply | ({"trace": self._tracer.news()} if self._tracer else {}), results

    def _staged(
        self,
        function: Callable[..., Any],
        interface: Mapping[str, Any],
        header: Mapping[str, Any],
        arrays: Mapping[str, Packed],
    ) -> tuple[list[Problem], Arrays]:
        given, cotangents = {}, {}
        for name, values in arrays.items():
            if name.startswith(COTANGENT):
                cotangents[name.removeprefix(COTANGENT)] = tensors.tensor_of(values, header["layouts"].get(name))
            elif not name.startswith((PLACES, WEIGHTS)):
                given[name] = values
        call = _Call(function, interface, header, given, cotangents)
        inputs, company = self._inputs(call), header["company"]
        with torch.set_grad_enabled(bool(cotangents) or header["autograd"] == "forward_only"):
            if company in ("after_no_grad", "after_inference_mode"):
                with torch.no_grad() if company == "after_no_grad" else torch.inference_mode():
                    self._returned.hold(call.unjudged(inputs))
            with torch.inference_mode() if header["autograd"] == "inference_mode" else nullcontext():
                if company == "after_other_contents":
                    tensors.reorder(inputs)
                    before = call.unjudged(inputs)
                    tensors.reorder(inputs)
                    self._returned.hold(before)
                return self._run(call, inputs)

    def _inputs(self, call: _Call) -> Tensors:
        """The last call's tensors are refilled where they fit, as a training loop would, to expose caches."""
        header = call.header
        key = [(name, array.shape, array.dtype) for name, array in call.given.items()]
        (last_key, inputs), self._reusable = self._reusable, (None, {})
        is_plain = not header["layouts"] and not header["aliases"] and header["small"]
        is_plain = is_plain and header["autograd"] != "as_parameters"
        if is_plain and key == last_key:
            for name, tensor in inputs.items():
                # As through .data, which leaves the count of writes alone.
                tensor.numpy(force=True)[...] = unpacked(call.given[name])
                tensor.requires_grad_(name in header["tracked"])
        else:
            inputs = call.new_inputs()
        self._reusable = (key, inputs) if is_plain else (None, {})
        return inputs

    def _run(self, call: _Call, leaves: Tensors) -> tuple[list[Problem], Arrays]:
        header = call.header
        inputs = tensors.downstream(leaves) if header["autograd"] == "upstream" else leaves
        arguments = call.arguments(inputs)
        forms, identities = {name: _form(tensor) for name, tensor in inputs.items()}, _identities(arguments)
        earlier = self._returned.contents()
        settings = _settings()
        try:
            with self._watched():
                returned = call.function(**arguments)
        except self._escapes:
            raise
        except BaseException as error:
            return [call.raised(error)], {}
        finally:
            problems = _restored(settings)

        problems += (
            Problem(Kind.TOUCHED, f"The call wrote to {name}.grad.") for name in leaves if leaves[name].grad is not None
        )
        if _identities(arguments) != identities:
            problems.append(Problem(Kind.TOUCHED, "The call changed the entries of a dict that it was given."))
        if self._returned.contents() != earlier:
            problems.append(Problem(Kind.OVERWROTE, "The call overwrote a tensor that the call before it returned."))
        outputs, flaws = well_formed(returned, call.interface["returns"], header["outputs"])
        problems += [Problem(Kind.MALFORMED, flaw) for flaw in flaws]
        # Views, so that whatever later code does to an output shows.
        results = {name: output.numpy(force=True) for name, output in outputs.items()}
        problems += self._handed_out_again(results, inputs)
        if header["company"] in _OTHER_CALLS:
            others = call.new_inputs()
            tensors.reorder(others)
            for _ in range(_OTHER_CALLS[header["company"]]):
                call.unjudged(others)
            _restored(settings)
        if call.cotangents and call.cotangents.keys() <= outputs.keys():
            problems += self._backward(call, outputs, {name: leaves[name] for name in header["tracked"]}, results)
        problems += (Problem(Kind.TOUCHED, change) for change in _changes(inputs, forms, call.given))
        return problems, results

    def _backward(self, call: _Call, outputs: Tensors, leaves: Tensors, results: dict[str, Array]) -> list[Problem]:
        try:
            with self._watched():
                gradients, flaw = backward.gradients(outputs, call.cotangents, leaves, call.header["repeat"])
        except self._escapes:
            raise
        except BaseException as error:
            return [problem_from(Kind.BACKWARD, error, "Backward raised")]
        results |= gradients
        return [Problem(Kind.BACKWARD, flaw)] if flaw else []

    def _handed_out_again(self, results: Arrays, inputs: Tensors) -> list[Problem]:
        shared = self._returned.add(results, (tensor.numpy(force=True) for tensor in inputs.values()))
        return [Problem(Kind.OVERWROTE, f"{name} shares memory with what an earlier call returned.") for name in shared]

    def _watched(self) -> Any:
        return self._tracer.watching() if self._tracer and self._is_tracing else nullcontext()


def _as_asked(name: str, result: Array, arrays: Mapping[str, Packed]) -> Array:
    if PLACES + name not in arrays:
        return result
    with np.errstate(all="ignore"):
        return Sketch(unpacked(arrays[PLACES + name]), unpacked(arrays[WEIGHTS + name])).of(result)


def _settings() -> tuple[bool, torch.dtype]:
    return torch.is_grad_enabled(), torch.get_default_dtype()


def _restored(settings: tuple[bool, torch.dtype]) -> list[Problem]:
    if _settings() == settings:
        return []
    what = "grad mode" if torch.is_grad_enabled() != settings[0] else "default dtype"
    torch.set_grad_enabled(settings[0])
    torch.set_default_dtype(settings[1])
    return [Problem(Kind.LEFT_STATE, f"The call left torch's {what} changed.")]


def _form(tensor: torch.Tensor) -> tuple[object, ...]:
    """The last entry is the count of writes."""
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad, tensor.is_leaf, tensor._version


def _changes(inputs: Tensors, forms: Mapping[str, tuple[object, ...]], given: Mapping[str, Packed]) -> Iterator[str]:
    for name, tensor in inputs.items():
        form = _form(tensor)
        if form != forms[name] and form[:-1] != forms[name][:-1]:
            yield f"The call changed the shape, strides, dtype or autograd flags of {name}."
        elif form != forms[name] or not _holds(tensor.numpy(force=True), given[name]):
            yield f"The call wrote to {name}."


def _holds(values: Array, given: Packed) -> bool:
    if isinstance(given, Cycle):
        return given.equals(values)
    # Bytes are quicker to compare, but a view that stands in for equal values may hold 0.0 for -0.0.
    return values.tobytes() == given.tobytes() or np.array_equal(values, given)


def _identities(arguments: Mapping[str, Any]) -> dict[str, object]:
    held = ((group, holder) for group, holder in arguments.items() if isinstance(holder, dict))
    return {group: {name: id(value) for name, value in holder.items()} for group, holder in held}
