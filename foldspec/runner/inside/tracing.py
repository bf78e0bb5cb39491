"""Watching a candidate's own code run: the lines that it reaches, the branches that it takes, the numbers in it."""

import dis
import math
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from foldspec.runner.inside.constants import constants_in
from foldspec.runner.inside.counting import FloatCounting

# Branches are followed instruction by instruction, which a long loop cannot afford. Lines are followed throughout.
_INSTRUCTIONS_PER_CALL = 20_000
_MOST_ITEMS = 64
# Only the first few calls, since this slows each operation.
_WATCHES_OF_FLOATS = 24
# Where a narrow type stops counting. To name the type is to name that number.
_LIMITS = {"int8": 2**7, "char": 2**7, "int16": 2**15, "short": 2**15, "float16": 2**11, "half": 2**11}
_LIMITS |= dict.fromkeys(("uint8", "byte", "bfloat16"), 2**8)
_FOLDSPEC = Path(__file__).parents[2]
_NOT_ITS_OWN = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *(str(_FOLDSPEC / name) for name in ("runner", "definition", "comparing")),
    "<frozen ",
    "<dynamic-code>",
)

Follower = Callable[[FrameType, str, Any], Any]


class Tracer:
    """`news` gives what one call added to what earlier ones showed, and every branch that it took."""

    def __init__(self) -> None:
        # The offsets of each function's conditional jumps; None for a library's function.
        self._jumps: dict[CodeType, frozenset[int] | None] = {}
        self._reached: dict[CodeType, set[int]] = {}
        self._lines: list[tuple[str, int]] = []
        self._ran: list[tuple[str, int]] = []
        self._numbers: set[float] = set()
        self._told: set[float] = set()
        self._branches: set[tuple[CodeType, int, int]] = set()
        self._instructions, self._watches, self._counts_in_floats = 0, count(), False

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._instructions, before = _INSTRUCTIONS_PER_CALL, sys.gettrace()
        # Python 3.12 reports instructions only if some frame has asked for them already.
        sys._getframe().f_trace_opcodes = True
        counting = FloatCounting() if next(self._watches) < _WATCHES_OF_FLOATS else None
        sys.settrace(self._enter)
        try:
            with counting or nullcontext():
                yield
        finally:
            sys.settrace(before)
            self._counts_in_floats |= bool(counting and counting.is_seen)

    def news(self) -> dict[str, Any]:
        branches = [
            f"{code.co_qualname}:{code.co_firstlineno}:{jump}>{target}" for code, jump, target in self._branches
        ]
        told = {
            "lines": self._lines,
            "ran": self._ran,
            "numbers": sorted(self._numbers - self._told),
            "branches": branches,
        }
        self._told |= self._numbers
        self._lines, self._ran, self._branches = [], [], set()
        lists = {key: items[:2000] for key, items in told.items() if items}  # type: ignore[index]
        return lists | ({"counts_in_floats": True} if self._counts_in_floats else {})

    def _enter(self, frame: FrameType, event: str, _: Any) -> Follower | None:
        code = frame.f_code
        if code not in self._reached and self._learn(code, frame.f_globals):
            self._reached[code] = set()
            # Defaults, closures and the attributes of self.
            self._read(
                frame.f_locals[name] for name in (*code.co_freevars, *_settings(frame)) if name in frame.f_locals
            )
        jumps = self._jumps[code]
        if jumps is None:
            return None
        reached, jump = self._reached[code], None

        def follow(frame: FrameType, event: str, _: Any) -> Follower:
            nonlocal jump
            if event == "opcode":
                if jump is not None:
                    self._branches.add((code, jump, frame.f_lasti))
                jump = frame.f_lasti if frame.f_lasti in jumps else None
                self._instructions -= 1
                if self._instructions <= 0:
                    frame.f_trace_opcodes = False
            elif event == "line" and frame.f_lineno not in reached:
                reached.add(frame.f_lineno)
                self._ran.append((code.co_filename, frame.f_lineno))
            return follow

        # From Python 3.13, a frame that has no trace function yet is not given instructions.
        frame.f_trace = follow
        frame.f_trace_opcodes = bool(jumps) and self._instructions > 0
        return follow

    def _learn(self, code: CodeType, names: Mapping[str, Any]) -> bool:
        """Whether the code is the candidate's own. If so, whatever it names is read too, called or not."""
        if code not in self._jumps:
            self._jumps[code] = None
            if not code.co_filename.startswith(_NOT_ITS_OWN) and "site-packages" not in code.co_filename:
                steps = list(dis.get_instructions(code))
                self._jumps[code] = frozenset(
                    step.offset for step in steps if "JUMP" in step.opname and "IF" in step.opname
                )
                lines = {line for _, _, line in code.co_lines() if line and line > code.co_firstlineno}
                self._lines += [(code.co_filename, line) for line in sorted(lines & _statement_lines(steps))]
                self._read(_LIMITS[name] for name in code.co_names if name in _LIMITS)
                # Python 3.14 makes a function of the annotations, which never runs.
                inner = [x for x in code.co_consts if type(x) is CodeType and x.co_name != "__annotate__"]
                self._read(
                    [*constants_in(code), *inner, *(names[name] for name in code.co_names if name in names)], names
                )
        return self._jumps[code] is not None

    def _read(self, values: Iterable[Any], names: Mapping[str, Any] | None = None, depth: int = 2) -> None:
        for value in values:
            kind = type(value)
            if kind in (int, float):
                self._numbers |= {abs(value)} if 0 < abs(value) < math.inf and abs(value) < 1e300 else set()
            elif kind is CodeType and names is not None:
                self._learn(value, names)
            elif kind is FunctionType:
                if self._learn(value.__code__, value.__globals__) and depth:
                    self._read([value.__defaults__, value.__kwdefaults__], depth=depth - 1)
            elif kind is staticmethod:
                self._read([value.__func__], depth=depth)
            elif depth and kind in (tuple, list, set, frozenset, dict):
                self._read([*(value.values() if kind is dict else value)][:_MOST_ITEMS], depth=depth - 1)
            elif depth and _is_own_object(value):
                self._read([*vars(value).values(), kind][:_MOST_ITEMS], depth=depth - 1)


def _settings(frame: FrameType) -> list[str]:
    """The arguments that are no plain number, which would be an option's value or a size and not the code's own."""
    code = frame.f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [name for name in names if _is_own_object(frame.f_locals.get(name))]


def _is_own_object(value: object) -> bool:
    """A class of the candidate's, or an instance of one."""
    kind = value if isinstance(value, type) else type(value)
    home = sys.modules.get(kind.__module__)
    if isinstance(value, ModuleType) or not hasattr(value, "__dict__") or kind.__module__ == "builtins":
        return False
    path = getattr(home, "__file__", None) or ""
    return not path.startswith(_NOT_ITS_OWN) and "site-packages" not in path


def _statement_lines(steps: list[dis.Instruction]) -> set[int]:
    """Without the lines that hold only the interpreter's own bookkeeping."""
    idle = ("RESUME", "NOP", "MAKE_CELL", "COPY_FREE_VARS", "RETURN_GENERATOR", "RERAISE")
    return {
        step.positions.lineno for step in steps if step.positions and step.positions.lineno and step.opname not in idle
    }
