"""A process that runs references for the checker, which so never imports torch. No candidate can reach its socket."""

import os
import pickle
import socket
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np

from foldspec.definition.case import GRADIENT, MOST_COMPARED_WHOLE, Arrays, Case, Expected
from foldspec.definition.oracle import NoAnswer
from foldspec.definition.packing import narrowed
from foldspec.runner import wire
from foldspec.support.errors import FoldspecError

Exact = Callable[[Case], Arrays]


def send(channel: socket.socket, value: object) -> None:
    buffers: list[pickle.PickleBuffer] = []
    text = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    parts: list[bytes | memoryview] = [text, *(buffer.raw() for buffer in buffers)]
    wire.send(channel, wire.encode({"sizes": [len(part) for part in parts]}, map(wire.as_array, parts)))


def receive(channel: socket.socket) -> Any:
    header, payload = wire.Inbox(channel).receive()
    text, *buffers = wire.arrays_in(payload, [("uint8", (size,)) for size in header["sizes"]])
    return pickle.loads(text.data, buffers=buffers)


@cache
def function_in(source: str, name: str, file: Path | None) -> Callable[..., Any]:
    """The source can import the neighbours of the exercise's file."""
    module = sys.modules["foldspec_reference"] = ModuleType("foldspec_reference")
    sys.path += [str(file.parent)] if file and str(file.parent) not in sys.path else []
    module.__file__ = str(file or "reference.py")
    exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    return cast(Callable[..., Any], getattr(module, name))


def derived(source: str, file: Path | None, is_calibrated: bool, case: Case) -> Expected | NoAnswer:
    from foldspec.numerics.reference import Imprecise, derive

    reference = function_in(source, case.signature.name, file)
    try:
        return derive(reference, case, is_calibrated=is_calibrated) or NoAnswer.ILL_CONDITIONED
    except Imprecise:
        return NoAnswer.IMPRECISE
    except FoldspecError:
        raise
    except Exception:
        return _why_it_raised(reference, case)


def _why_it_raised(reference: Callable[..., Any], case: Case) -> NoAnswer:
    from foldspec.numerics.reference import own_results
    from foldspec.runner.inside.tracebacks import is_out_of_memory

    try:
        own_results(reference, case)
    except Exception as error:
        return NoAnswer.OUT_OF_MEMORY if is_out_of_memory(error) else NoAnswer.RAISES
    return NoAnswer.NOT_FOLLOWED


def with_exact(answer: Expected, exact: Arrays) -> Expected:
    """The exact oracle's values take the place of the reference's."""
    known = {
        name: np.asarray(exact[name]) if name in answer.tolerances else narrowed(exact[name])
        for name in answer.values.keys() & exact.keys()
        if name not in answer.sketches
    }
    return replace(answer, values={**answer.values, **known})


def _answer(
    source: str, file: Path | None, is_calibrated: bool, case: Case, exact: Exact | None, seed: int | None
) -> Expected | NoAnswer:
    if not isinstance(answer := derived(source, file, is_calibrated, case), Expected):
        return answer
    with np.errstate(all="ignore"):
        answer = with_exact(answer, exact(case)) if exact else answer
    # The gradients of a tensor that is passed twice are yet to be added.
    whole = [GRADIENT + name for pair in case.aliases.items() for name in pair]
    return answer.sketched(seed, whole) if seed is not None and case.elements > MOST_COMPARED_WHOLE else answer


def serve(channel: socket.socket) -> None:
    # The checker has work of its own that nothing else can do, and should get a core first.
    if hasattr(os, "nice"):
        os.nice(5)
    while True:
        source, file, is_calibrated, questions = receive(channel)
        try:
            send(channel, [_answer(source, file, is_calibrated, *question) for question in questions])
        except FoldspecError as error:
            send(channel, FoldspecError(str(error)))
