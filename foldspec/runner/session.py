"""One submission in a process of its own. Nothing that comes back from it is trusted."""

import errno
import math
import os
import signal
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from foldspec.definition.signature import Signature
from foldspec.runner import wire
from foldspec.runner.inside.colab import may_be_download
from foldspec.runner.protocol import MOST_PRINTED, Kind, Outcome, Problem, Request, parse_problems
from foldspec.runner.sandbox.launcher import Launcher
from foldspec.runner.sandbox.patience import TICK, Patience, cpu_time
from foldspec.runner.sandbox.policy import LIFETIME, LOAD_TIME, OUT_OF_TIME, SCRATCH_BYTES, WALL_CLOCK, Order
from foldspec.runner.submission import Submission
from foldspec.runner.trace import Trace
from foldspec.support.errors import FoldspecError
from foldspec.support.files import require_room
from foldspec.support.turns import Turn

_START_SECONDS = 120
_MOST_SKIPPED = 5
_LONGEST_NAP = 0.02
# A process gives up its turn after so many seconds asleep, and needs another after so many of CPU time.
_ASLEEP, _AWAKE = 0.5, 0.25


@dataclass(frozen=True)
class Loaded:
    """`defined` maps each exercise's function that is there to what is wrong with its signature, if anything."""

    problem: Problem | None
    defined: dict[str, Problem | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    printed: str = ""


class _Process(NamedTuple):
    pid: int
    channel: socket.socket
    inbox: wire.Inbox


class _Ended(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class ProcessSession:
    """After a crash or a restart, the next call gets a new process.

    It `was_stopped` if it ever passed a limit of CPU time or was killed, for which a busy machine may be to blame.
    It gives up its `turn` while it sleeps.
    """

    def __init__(
        self,
        launcher: Launcher,
        submission: Submission,
        signatures: Sequence[Signature],
        *,
        traced: bool = False,
        turn: Turn | None = None,
    ) -> None:
        self._launcher, self._submission = launcher, submission
        self.trace, self.cpu_seconds = Trace() if traced else None, launcher.policy.cpu_seconds
        self._interfaces = {each.name: each.as_json for each in signatures}
        self._process: _Process | None = None
        self._time_left, self.more_memory, self.was_stopped = 0.0, 0, False
        self._room_wanted = 0
        self._turn, self._asleep, self._cpu_at_rest = turn, 0.0, 0.0
        self._earlier_cpu, self._cpu_when_loaded = 0.0, math.inf

    @property
    def seconds(self) -> float:
        """Computing or asleep, as seen from outside. Loading has a limit of its own."""
        own = cpu_time(self._process.pid) - self._cpu_when_loaded if self._process else 0
        return self._asleep + self._earlier_cpu + max(own, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Its scratch folder is gone by then, so a temporary folder that is full is not of its making."""
        self.restart()
        if self._room_wanted and not error:
            require_room(self._room_wanted)

    def load(self, submission: Submission | None = None) -> Loaded:
        """Loads the submission or, for code of our own, another one in its place in the same process."""
        source = self._submission = submission or self._submission
        if source.unreadable:
            return Loaded(Problem(Kind.RAISED, source.unreadable))
        message = {"path": source.path, "form": source.form, "size": len(source.content)}
        message |= {
            "modules": {name: len(content) for name, content in source.modules.items()},
            "prompt": source.prompt,
        }
        try:
            message |= {"interfaces": self._interfaces, "traced": self.trace is not None}
            self._send(wire.encode(message, [wire.as_array(b"".join([source.content, *source.modules.values()]))]))
            header, _ = self._receive(0, LOAD_TIME)
            problems, defined = parse_problems(header.get("problems")), header.get("defined")
            notes = _skipped_notes(header.get("skipped"))
            self._note_trouble([*(each.message for each in problems), *notes])
            if problems:
                return Loaded(problems[0], notes=notes)
            if not isinstance(defined, dict) or not defined or defined.keys() - self._interfaces.keys():
                raise wire.Garbled
        except wire.Garbled:
            return Loaded(self._garbled())
        except _Ended as ended:
            return Loaded(ended.problem)
        assert self._process
        self._cpu_when_loaded = cpu_time(self._process.pid)
        flaws = {name: Problem(Kind.MALFORMED, str(flaw)[:1000]) if flaw else None for name, flaw in defined.items()}
        return Loaded(None, flaws, notes, str(header.get("printed", ""))[:MOST_PRINTED])

    def call(self, request: Request) -> Outcome:
        return next(self.calls([request]))

    def calls(self, requests: Sequence[Request]) -> Iterator[Outcome]:
        if self._process is None and (problem := self.load().problem):
            self.restart()
            yield Outcome(problems=[Problem(Kind.DIED, f"It did not load a second time. {problem.message}")])
            return
        try:
            parts = [*wire.encode({"calls": len(requests)}), *(part for each in requests for part in each.encoded)]
            self._send([b"".join(parts)] if len(parts) == 1 + len(requests) else parts)
            hint = 0.0
            for answered, request in enumerate(requests, start=1):
                self._nap(hint * (len(requests) - answered) / 2)
                header, payload = self._receive(request.max_reply, request.slowness)
                outcome = request.outcome(header, request.results_in(header, payload), self.trace)
                self._note_trouble(each.message for each in outcome.problems)
                # What the process says of its time only sets the nap.
                hint = claimed if isinstance(claimed := header.get("seconds"), float) else 0
                if "broken" in header and self._launcher.policy.has_a_gpu:
                    self._end()
                    yield outcome
                    return
                yield outcome
        except wire.Garbled:
            yield Outcome(problems=[self._garbled()])
        except _Ended as ended:
            yield Outcome(problems=[ended.problem])

    def restart(self) -> None:
        self._end()

    def _start(self) -> _Process:
        source = self._submission
        form = "notebook" if source.form in ("python", "text") and may_be_download(source.content) else source.form
        order = Order(source.folder, more_memory=self.more_memory, form=form)
        pid, channel = self._launcher.start(order)
        self._process = _Process(pid, channel, wire.Inbox(channel))
        self._time_left = WALL_CLOCK * LIFETIME * self.cpu_seconds
        channel.settimeout(TICK)
        fault = "it ended at once"
        with suppress(EOFError, OSError):
            fault = self._process.inbox.receive(0, Patience(pid, _START_SECONDS).check)[0].get("fault", "")
        if fault:
            raise FoldspecError(f"could not set up a candidate's process: {fault}")
        return self._process

    def _send(self, parts: list[bytes | memoryview]) -> None:
        pid, channel, _ = self._process or self._start()
        # Why it does not read shows in why it does not answer.
        with suppress(TimeoutError, ConnectionError):
            wire.send(channel, parts, Patience(pid, WALL_CLOCK * self.cpu_seconds).check)

    def _nap(self, seconds: float) -> None:
        """Waking for each reply would drive the solution's code from the cache, and ours."""
        if seconds > 0 and self._process and self._process.inbox.is_empty:
            time.sleep(min(seconds, _LONGEST_NAP))

    def _receive(self, max_reply: int, slowness: float) -> wire.Message:
        assert self._process
        (pid, _, inbox), seconds = self._process, slowness * self.cpu_seconds
        patience = Patience(pid, min(WALL_CLOCK * seconds, self._time_left), self._seen)
        try:
            return inbox.receive(max_reply, patience.check)
        except TimeoutError:
            self._end()
            problem = Problem(
                Kind.TIMED_OUT, f"It was stopped after waiting up to {WALL_CLOCK * seconds:.0f} s for an answer."
            )
        except (EOFError, ConnectionError):
            problem = _cause_of_death(*self._end(), seconds)
            self.was_stopped |= problem.kind in (Kind.TIMED_OUT, Kind.KILLED)
        finally:
            self._time_left -= patience.spent
        raise _Ended(problem)

    def _note_trouble(self, messages: Iterable[str]) -> None:
        for message in messages:
            lacked_room = any(os.strerror(code) in message for code in (errno.ENOSPC, errno.EDQUOT))
            self._room_wanted = max(self._room_wanted, SCRATCH_BYTES if lacked_room else 1)
            # Another candidate may have filled it for a while.
            self.was_stopped |= lacked_room

    def _seen(self, asleep: float) -> None:
        assert self._process
        # One that has answered is only waiting for us.
        if self._process.inbox.has_arrivals:
            return
        self._asleep += asleep
        if not self._turn or self._asleep < _ASLEEP:
            return
        if asleep and not self._turn.is_paused:
            self._cpu_at_rest = cpu_time(self._process.pid)
            self._turn.pause()
        elif self._turn.is_paused and abs(cpu_time(self._process.pid) - self._cpu_at_rest) > _AWAKE:
            self._turn.resume()

    def _garbled(self) -> Problem:
        self._end()
        return Problem(Kind.DIED, "Its process sent something that is not a result.")

    def _end(self) -> tuple[int, str | None]:
        if self._process is None:
            return 0, None
        self._earlier_cpu, self._cpu_when_loaded = self.seconds - self._asleep, math.inf
        (pid, channel, _), self._process = self._process, None
        with channel:
            return self._launcher.end(pid)


def _skipped_notes(skipped: object) -> list[str]:
    if not isinstance(skipped, list):
        return []
    more = [f"Skipped {len(skipped) - _MOST_SKIPPED} more."] if len(skipped) > _MOST_SKIPPED else []
    return [f"Skipped {str(each)[:200]}" for each in skipped[:_MOST_SKIPPED]] + more


def _cause_of_death(status: int, excess: str | None, seconds: float) -> Problem:
    name = next((each.name for each in signal.Signals if each == -status), "")
    if excess:
        return Problem(Kind.DIED, f"Its process was stopped: it {excess}.")
    if name == "SIGPROF" or status == OUT_OF_TIME:
        return Problem(Kind.TIMED_OUT, f"It used more than {seconds:.3g} s of CPU time.")
    if name == "SIGXCPU":
        return Problem(Kind.TIMED_OUT, "It used up the CPU time of its whole run.")
    if name in ("SIGKILL", "SIGTERM", "SIGHUP"):
        return Problem(Kind.KILLED, "Its process was killed, as happens when the machine's memory runs out.")
    if status < 0:
        return Problem(Kind.DIED, f"Its process crashed: {signal.strsignal(-status)}.")
    return Problem(Kind.DIED, f"Its process exited with status {status}.")
