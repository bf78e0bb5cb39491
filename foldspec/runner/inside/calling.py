"""Calling a solution with torch tensors, and recording what it did."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from time import thread_time
from typing import Any

import numpy as np
import torch

from foldspec.definition import tensors
from foldspec.definition.case import COTANGENT, Array, Arrays
from foldspec.definition.invocation import Invocation
from foldspec.definition.modules import StateMismatch
from foldspec.definition.packing import Packed, unpacked
from foldspec.definition.signature import Signature, with_tuples
from foldspec.definition.sketch import Sketch
from foldspec.definition.torch_private import compiler_is_loaded
from foldspec.runner.inside import backward, compiling, devices
from foldspec.runner.inside.forbidden import ForbiddenCalls
from foldspec.runner.inside.inputs import Inputs, Snapshot
from foldspec.runner.inside.kernels import CheckedKernels
from foldspec.runner.inside.other_layout import expected_moves
from foldspec.runner.inside.returned import Returned
from foldspec.runner.inside.tracebacks import problem_from
from foldspec.runner.inside.tracing import Tracer
from foldspec.runner.protocol import PLACES, WEIGHTS, Kind, Problem

Tensors = dict[str, torch.Tensor]
# For a small case and a large one: more than a ring of workspaces of that size is likely to hold.
_OTHER_CALLS = {"before_another_call": (1, 1), "before_many_calls": (33, 5)}
# More than a cache is likely to have slots. A slow solution gets fewer, so that they cannot use up its time.
_EVICTING_CALLS, _EVICTING_SECONDS = 130, 0.25
_NO_INPUTS = (COTANGENT, PLACES, WEIGHTS)


class Call:
    """`inputs` are made ahead, unless those of the call before it are likely to be refilled."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        header: Mapping[str, Any],
        arrays: Mapping[str, Packed],
    ) -> None:
        self.function, self.signature, self.header, self.arrays = function, signature, header, arrays
        self.given = {name: each for name, each in arrays.items() if not name.startswith(_NO_INPUTS)}
        is_plain = not header["layouts"] and not header["aliases"] and not header["as_parameters"]
        # Calls with the same key can use the same tensors.
        forms = [header["half"], *((name, each.shape, each.dtype) for name, each in self.given.items())]
        self.key = forms if is_plain and header["refillable"] else None
        self.inputs: Inputs | None = None
        self.module: dict[object, Any] = {}
        self.place = devices.placement(signature.device, header["half"])

    @cached_property
    def cotangents(self) -> Tensors:
        given = (each for each in self.signature.outputs if COTANGENT + each.name in self.arrays)
        places = {x.name: replace(self.place, half="") if x.fixed_dtype else self.place for x in given}
        made = {
            name: tensors.tensor_of(self.arrays[COTANGENT + name], self.header["layouts"].get(COTANGENT + name), place)
            for name, place in sorted(places.items())
        }
        return devices.handed_to(self.signature.device, made)

    def on_its_device(self) -> AbstractContextManager[None]:
        is_guarded = self.place.is_guarded and self.header["autograd"] != "compiled"
        return devices.running_on(self.signature.device, is_guarded=is_guarded)

    def new_inputs(self) -> Tensors:
        layouts, tracked, aliases = (self.header[key] for key in ("layouts", "tracked", "aliases"))
        made = tensors.build(self.given, layouts, tracked, aliases, self.header["as_parameters"], self.place)
        return devices.handed_to(self.signature.device, made)

    def invocation(self, inputs: Tensors, options: str = "options") -> Invocation:
        return Invocation(self.function, self.signature, inputs, with_tuples(self.header[options]), self.module)

    def unjudged(self, inputs: Tensors) -> list[torch.Tensor]:
        """A call that is made only for what it may leave behind. Returns its outputs, if it gives any."""
        with suppress(Exception):
            invocation = self.invocation(inputs, "other_options")
            with self.on_its_device():
                returned = invocation.run()
            return [each.detach() for each in invocation.results(returned, self.header["outputs"])[0].values()]
        return []

    def crowd_out(self, inputs: Tensors) -> None:
        """Calls on the inputs, and then on so many shuffles of them that a cache must drop its entry for the first."""
        self.unjudged(inputs)
        rng, deadline = np.random.default_rng(0), thread_time() + _EVICTING_SECONDS
        for _ in range(_EVICTING_CALLS):
            if thread_time() < deadline:
                self.unjudged(tensors.shuffled(self.new_inputs(), rng))

    def has_a_gradient(self, output: str) -> bool:
        """In a call of its own, since a graph may refuse a second pass. One of zeros, as through round(), is none."""
        inputs = self.new_inputs()
        with suppress(Exception):
            invocation = self.invocation(inputs)
            with self.on_its_device():
                values = invocation.results(invocation.run(), self.header["outputs"])[1][output]
                uneven = torch.linspace(1, 2, values.numel()).to(values).view(values.shape)
                tensors.backward({output: values}, {output: uneven})
        return any(each.grad is not None and each.grad.to_dense().any() for each in inputs.values())

    def raised(self, error: BaseException) -> Problem:
        if isinstance(error, StateMismatch):
            return Problem(Kind.OTHER_STATE, str(error))
        problem = problem_from(Kind.RAISED, error, "The call raised")
        if not isinstance(error, KeyError) or not self.signature.dicts or not self.header["small"]:
            return problem
        moves = expected_moves(
            lambda given: self.function(**given), self.invocation(self.new_inputs()).arguments, self.signature.places
        )
        advice = f". If its keys are the intended ones, give fuzz or generate: --layout {','.join(moves)}"
        return replace(problem, message=problem.message + advice) if moves else problem


def prepare(calls: Sequence[Call]) -> None:
    """Makes the tensors of small calls in one go, which is twice as quick as between the calls."""
    for earlier, call in pairwise(calls):
        # A call that cannot be prepared says so in its turn.
        with suppress(MemoryError, RuntimeError):
            call.cotangents  # noqa: B018
            if call.key is None or call.key != earlier.key:
                call.inputs = Inputs(call.new_inputs(), call.given)


class Caller:
    """`escapes` are exceptions that are the user's doing and not the solution's."""

    def __init__(self, escapes: tuple[type[BaseException], ...] = (), *, traced: bool = False) -> None:
        self._escapes, self._tracer = escapes, Tracer() if traced else None
        self._reusable: tuple[object, Inputs] | None = None
        self._returned, self._is_tracing = Returned(), True
        self._module: dict[object, Any] = {}
        self._forbidden: ForbiddenCalls | None = None

    def call(self, call: Call) -> tuple[dict[str, Any], Arrays]:
        started, compiled = thread_time(), call.header["autograd"] == "compiled"
        kernels = CheckedKernels(of_strides=bool(call.header["layouts"])) if call.header["checks_kernels"] else None
        how: Callable[[], str] = str
        self._is_tracing, call.module = not (compiled or kernels or devices.has_interpreted()), self._module
        self._forbidden = (
            ForbiddenCalls(call.signature.forbidden) if call.signature.forbidden and not compiled else None
        )
        try:
            # The caller's own grad mode must not reach the solution, and is back afterwards.
            with torch.inference_mode(False), compiling.stance(compiled=compiled) as how, kernels or nullcontext():
                problems, results = self._staged(call)
            results = {name: _as_asked(name, values, call.arrays) for name, values in results.items()}
        except (MemoryError, RuntimeError) as error:
            problems, results = [problem_from(Kind.RAISED, error, "Preparing or checking the call raised")], {}
        problems += (
            [Problem(Kind.FORBIDDEN, self._forbidden.first)] if self._forbidden and self._forbidden.first else []
        )
        if problems:
            self._reusable = None
        reply = {"problems": [problem.as_list() for problem in problems], "seconds": thread_time() - started}
        reply |= {"kernel_fault": True} if kernels and kernels.found_a_fault else {}
        reply |= {"interpreted": True} if devices.has_interpreted() else {}
        reply |= {"broken": True} if problems and devices.is_broken(call.signature.device) else {}
        reply |= {"compiled": how()} if compiler_is_loaded() else {}
        return reply | ({"trace": self._tracer.news()} if self._tracer else {}), results

    def _staged(self, call: Call) -> tuple[list[Problem], Arrays]:
        inputs, company, autograd = self._inputs(call), call.header["company"], call.header["autograd"]
        if not call.cotangents and autograd != "forward_only":
            torch.set_grad_enabled(False)
        if company in ("after_no_grad", "after_inference_mode"):
            with torch.no_grad() if company == "after_no_grad" else torch.inference_mode():
                self._returned.hold(call.unjudged(inputs.tensors))
        with torch.inference_mode() if autograd == "inference_mode" else nullcontext():
            if company == "after_other_contents":
                tensors.reorder(inputs.tensors)
                before = call.unjudged(inputs.tensors)
                tensors.reorder(inputs.tensors)
                self._returned.hold(before)
            if company == "after_many_calls":
                call.crowd_out(inputs.tensors)
            return self._run(call, inputs)

    def _inputs(self, call: Call) -> Inputs:
        """The last call's tensors are refilled where they fit, as a training loop would, to expose caches."""
        last, self._reusable = self._reusable, None
        if last and last[0] == call.key:
            inputs = last[1]
            inputs.refill(call.given, call.header["tracked"])
        else:
            inputs, call.inputs = call.inputs or Inputs(call.new_inputs(), call.given), None
        self._reusable = (call.key, inputs) if call.key else None
        return inputs

    def _run(self, call: Call, inputs: Inputs) -> tuple[list[Problem], Arrays]:
        header, leaves = call.header, inputs.tensors
        passed = tensors.downstream(leaves) if header["autograd"] == "upstream" else leaves
        invocation = call.invocation(passed)
        snapshot = Snapshot(inputs, passed, invocation.arguments)
        earlier = self._returned.contents()
        settings = _settings()
        try:
            with call.on_its_device(), self._watched(), self._forbidden or nullcontext():
                returned = invocation.run()
        except self._escapes:
            raise
        except BaseException as error:
            return [call.raised(error)], {}
        finally:
            problems = _restored(settings)

        problems += [
            Problem(Kind.TOUCHED, f"The call wrote to {x}.grad.") for x in leaves if leaves[x].grad is not None
        ]
        if snapshot.changed_a_dict():
            problems.append(Problem(Kind.TOUCHED, "The call changed the entries of a dict or list that it was given."))
        if self._returned.contents() != earlier:
            problems.append(Problem(Kind.OVERWROTE, "The call overwrote a tensor that the call before it returned."))
        own, outputs, flaws = invocation.results(returned, header["outputs"])
        problems += [Problem(Kind.MALFORMED, flaw) for flaw in (*flaws, *devices.strays(call.signature.device, own))]
        views, results = {name: output.detach() for name, output in outputs.items()}, dict[str, Array]()
        for name in self._returned.add(views if own is outputs else {x: own[x].detach() for x in own}, passed.values()):
            problems.append(Problem(Kind.OVERWROTE, f"{name} shares memory with what an earlier call returned."))
        if header["company"] in _OTHER_CALLS:
            others = call.new_inputs()
            tensors.reorder(others)
            for _ in range(_OTHER_CALLS[header["company"]][not header["small"]]):
                call.unjudged(others)
            _restored(settings)
        if call.cotangents and call.cotangents.keys() <= outputs.keys():
            problems += self._backward(call, outputs, {name: leaves[name] for name in header["tracked"]}, results)
        problems += (Problem(Kind.TOUCHED, change) for change in snapshot.changed_tensors())
        problems += (Problem(Kind.TOUCHED, f"The call wrote to {name}.") for name in invocation.written_to())
        attached = (name for name, x in outputs.items() if call.signature.output[name].detached and x.requires_grad)
        for name in filter(call.has_a_gradient, attached if header["small"] else ()):
            problems.append(Problem(Kind.ATTACHED, f"{name} carries a gradient, and must not. Detach it."))
        # Read last, so that whatever later code does to an output shows.
        return problems, {name: tensors.array_of(each) for name, each in views.items()} | results

    def _backward(self, call: Call, outputs: Tensors, leaves: Tensors, results: dict[str, Array]) -> list[Problem]:
        try:
            with call.on_its_device(), self._watched(), self._forbidden or nullcontext():
                gradients, flaw = backward.gradients(
                    outputs,
                    call.cotangents,
                    leaves,
                    call.header["repeat"],
                    of_the_repeat=call.header["autograd"] == "backward_twice",
                )
        except self._escapes:
            raise
        except BaseException as error:
            return [problem_from(Kind.BACKWARD, error, "Backward raised")]
        results |= gradients
        return [Problem(Kind.BACKWARD, flaw)] if flaw else []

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
