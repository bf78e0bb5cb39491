"""What is asked of a solution, and what came of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import prod
from typing import Any, Protocol

from foldspec.definition.case import CONNECTED, COTANGENT, GRADIENT, SMALL, Array, Arrays, Case
from foldspec.definition.packing import Cycle, Packed, packed
from foldspec.definition.precision import FLOAT64
from foldspec.definition.sketch import Sketch
from foldspec.runner import wire
from foldspec.runner.sandbox.policy import COMPILED_CALL, LARGE_CALL
from foldspec.runner.trace import Trace

# Before a result's name, among the arrays of a request.
PLACES, WEIGHTS = "places.", "weights."
MOST_PRINTED = 2000


class Kind(StrEnum):
    """Ways in which a load or a call goes wrong, other than by giving wrong values."""

    RAISED = "raised"
    BACKWARD = "backward"
    MALFORMED = "malformed"
    OTHER_STATE = "other-state"
    FORBIDDEN = "forbidden"
    ATTACHED = "attached"
    TOUCHED = "touched"
    OVERWROTE = "overwrote"
    LEFT_STATE = "left-state"
    OUT_OF_MEMORY = "out-of-memory"
    DIED = "died"
    KILLED = "killed"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True)
class Problem:
    """The texts may come from the candidate, and may repeat its inputs."""

    kind: Kind
    message: str
    traceback: str = ""

    @property
    def is_about_shapes(self) -> bool:
        """Such a message can be read only if each axis has a size of its own."""
        return "shape" in self.message or "size" in self.message

    def as_list(self) -> list[str]:
        return [self.kind, self.message, self.traceback]


@dataclass(frozen=True)
class Outcome:
    """`results` holds only arrays of the right shape and dtype; `problems` accounts for each one that is missing.

    `branches` are those that it took, if it was traced. `kernel_fault` is torch's own, and was put right.
    `compiled` says how torch.compile compiled it; it is empty if nothing was, and None if no compiler was loaded.
    It `is_interpreted` once Triton's interpreter has run a kernel in its process.
    """

    results: Arrays = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    branches: frozenset[str] = frozenset()
    printed: str = ""
    compiled: str | None = None
    kernel_fault: bool = False
    is_interpreted: bool = False

    def had(self, *kinds: Kind) -> bool:
        return any(problem.kind in kinds for problem in self.problems)

    @property
    def ended_the_process(self) -> bool:
        return self.had(Kind.DIED, Kind.KILLED, Kind.TIMED_OUT)


class Request:
    """A case as a solution's process sees it. A small one is encoded once, however many solutions get it.

    A result that has one of the `sketches` comes back as that. Only the right result gives the right sketch.
    """

    def __init__(
        self, case: Case, sketches: Mapping[str, Sketch] | None = None, *, checks_kernels: bool = False
    ) -> None:
        signature, shapes = case.signature, case.asked_shapes
        # Generous enough for a solution made of Python loops.
        self.slowness = 1 + 1e-5 * case.output_elements + 1e-4 * case.input_elements
        if not case.is_small:
            self.slowness = LARGE_CALL * max(case.elements / 2**25, 1)
        if case.autograd == "compiled":
            self.slowness = COMPILED_CALL
        self.is_small = case.is_small
        # Backward is always repeated for one small output, where that costs little.
        is_cheap = (
            not case.company
            and case.autograd != "compiled"
            and [prod(shapes[name]) <= 50 for name in case.cotangents] == [True]
        )
        self.header = {
            "function": signature.name,
            "options": case.settings,
            "layouts": dict(case.layouts),
            "tracked": case.tracked,
            "aliases": dict(case.aliases),
            "autograd": case.autograd,
            "as_parameters": case.has_parameters,
            "company": case.company,
            "other_options": {**case.settings, **case.other_options},
            "repeat": case.autograd == "backward_twice" or is_cheap,
            "outputs": {entry.name: (entry.storage(case.dtype), shapes[entry.name]) for entry in signature.asked},
            "half": case.precision.half,
            "checks_kernels": checks_kernels,
            "slowness": self.slowness,
            "small": self.is_small,
            "refillable": case.input_elements <= SMALL,
        }
        cotangents = {COTANGENT + name: values for name, values in packed(case.cotangents).items()}
        self.arrays = dict(sorted({**packed(case.arrays), **cotangents}.items()))
        self._wanted = {name: (case.dtype_of(name), shape) for name, shape in shapes.items()}
        if case.cotangents:
            self._wanted |= {
                GRADIENT + name: (case.precision.held_as, case.stored[name].shape) for name in case.tracked
            }
            self._wanted[CONNECTED] = ("bool", ())
        for name, sketch in (sketches or {}).items():
            self.arrays |= {PLACES + name: sketch.places, WEIGHTS + name: sketch.weights}
            self._wanted[name] = (FLOAT64.held_as, (sketch.size_for(prod(self._wanted[name][1])),))
        self.max_reply, self._kept = wire.size_of(self._wanted.values()), list[bytes | memoryview]()

    @property
    def encoded(self) -> list[bytes | memoryview]:
        parts = self._kept or self._encode()
        self._kept = parts if self.is_small else []
        return parts

    def _encode(self) -> list[bytes | memoryview]:
        sent = {name: each.pattern if isinstance(each, Cycle) else each for name, each in self.arrays.items()}
        forms = {name: (each.dtype.char, each.shape) for name, each in sent.items()}
        cycles = {name: each[1:] for name, each in self.arrays.items() if isinstance(each, Cycle)}
        return wire.encode(self.header | {"arrays": forms, "cycles": cycles}, sent.values())

    def results_in(self, header: dict[str, Any], payload: Array) -> Arrays:
        try:
            names = list(header["results"])
            return dict(zip(names, wire.arrays_in(payload, [self._wanted[name] for name in names]), strict=True))
        except (LookupError, TypeError):
            raise wire.Garbled from None

    def outcome(self, header: dict[str, Any], results: Arrays, trace: Trace | None) -> Outcome:
        """Raises Garbled unless the reply is one that an honest process could send."""
        branches = trace.add(header.get("trace")) if trace else frozenset()
        printed = str(header.get("printed", ""))[: MOST_PRINTED + 1]
        compiled = str(header["compiled"])[:100] if "compiled" in header else None
        problems, flags = parse_problems(header.get("problems")), ("kernel_fault" in header, "interpreted" in header)
        outcome = Outcome(results, problems, branches, printed, compiled, *flags)
        excused = (Kind.RAISED, Kind.BACKWARD, Kind.MALFORMED, Kind.OTHER_STATE, Kind.OUT_OF_MEMORY)
        if len(results) < len(self._wanted) and not outcome.had(*excused):
            raise wire.Garbled
        return outcome


def requested_arrays(header: dict[str, Any], payload: Array) -> dict[str, Packed]:
    """The other end of `Request.encoded`."""
    arrays: dict[str, Any] = dict(
        zip(header["arrays"], wire.arrays_in(payload, header["arrays"].values()), strict=True)
    )
    return arrays | {name: Cycle(arrays[name], *map(tuple, shapes)) for name, shapes in header["cycles"].items()}


def parse_problems(sent: Any) -> list[Problem]:
    try:
        return [Problem(Kind(kind), str(message)[:1000], str(trace)[-4000:]) for kind, message, trace in sent[:20]]
    except (TypeError, ValueError, LookupError):
        raise wire.Garbled from None


class Session(Protocol):
    """One solution, called again and again. `cpu_seconds` is the limit of one small call, and `more_memory` is added
    to the limit of memory from the next restart on."""

    trace: Trace | None
    cpu_seconds: float
    more_memory: int

    @property
    def seconds(self) -> float:
        """The time that its calls have taken so far."""

    def call(self, request: Request) -> Outcome: ...

    def calls(self, requests: Sequence[Request]) -> Iterator[Outcome]:
        """As many calls, which may be sent ahead. It stops after one that ends the process, and must be read out."""

    def restart(self) -> None:
        """Forget earlier calls, as far as that is possible."""
