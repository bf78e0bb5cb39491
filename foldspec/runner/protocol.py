"""What is asked of a solution, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from math import prod
from typing import Any, Protocol

from foldspec.runner import wire
from foldspec.spec.case import CONNECTED, GRADIENT, Arrays, Case

COTANGENT = "cotangent."


class Kind(StrEnum):
    """Ways in which a load or a call goes wrong, other than by giving wrong values."""

    RAISED = "raised"
    BACKWARD = "backward"
    MALFORMED = "malformed"
    TOUCHED = "touched"
    OVERWROTE = "overwrote"
    DIED = "died"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True)
class Problem:
    """The texts may come from the candidate, and may repeat its inputs."""

    kind: Kind
    message: str
    traceback: str = ""

    def as_list(self) -> list[str]:
        return [self.kind, self.message, self.traceback]


@dataclass(frozen=True)
class Outcome:
    """`results` holds only arrays of the right shape and dtype; `problems` accounts for each one that is missing."""

    results: Arrays = field(default_factory=dict)
    problems: Sequence[Problem] = ()

    def had(self, *kinds: Kind) -> bool:
        return any(problem.kind in kinds for problem in self.problems)

    @property
    def ended_the_process(self) -> bool:
        return self.had(Kind.DIED, Kind.TIMED_OUT)


class Request:
    """A case as a solution's process sees it. It is encoded once, however many solutions get it."""

    def __init__(self, case: Case) -> None:
        signature, shapes = case.signature, case.output_shapes
        self.outputs = {entry.name: (entry.dtype(case.dtype), shapes[entry.name]) for entry in signature.outputs}
        # A multiple of the CPU limit, generous enough for a solution made of Python loops.
        self.slowness = 1 + 1e-5 * case.output_elements + 1e-4 * case.input_elements
        self.header = {
            "function": signature.name,
            "groups": signature.groups,
            "options": dict(case.options),
            "layouts": dict(case.layouts),
            "outputs": self.outputs,
            "slowness": self.slowness,
        }
        self.arrays = {**case.arrays, **{COTANGENT + name: values for name, values in case.cotangents.items()}}
        self._wanted = dict(self.outputs)
        if case.cotangents:
            self._wanted |= {GRADIENT + name: (case.dtype, case[name].shape) for name in case.float_names}
            self._wanted[CONNECTED] = ("bool", ())
        self.max_reply = 2**16 + 8 * sum(prod(shape) for _, shape in self._wanted.values())

    @cached_property
    def encoded(self) -> bytes:
        return wire.encode(self.header, self.arrays)

    def outcome(self, header: dict[str, Any], arrays: Arrays) -> Outcome:
        """Raises Garbled unless the reply is one that an honest process could send."""
        problems = parse_problems(header.get("problems"))
        for name, array in arrays.items():
            dtype, shape = self._wanted.get(name, (None, None))
            if array.shape != shape or array.dtype != dtype:
                raise wire.Garbled
        outcome = Outcome(arrays, problems)
        if len(arrays) < len(self._wanted) and not outcome.had(Kind.RAISED, Kind.BACKWARD, Kind.MALFORMED):
            raise wire.Garbled
        return outcome


def parse_problems(sent: Any) -> list[Problem]:
    try:
        return [Problem(Kind(kind), str(message)[:1000], str(trace)[-4000:]) for kind, message, trace in sent[:20]]
    except (TypeError, ValueError, LookupError):
        raise wire.Garbled from None


class Session(Protocol):
    """One solution, called again and again."""

    def call(self, request: Request) -> Outcome: ...

    def restart(self) -> None:
        """Forget earlier calls, as far as that is possible."""
