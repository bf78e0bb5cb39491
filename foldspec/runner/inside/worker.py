"""A candidate's process: it confines itself, and only then receives the source."""

import difflib
import io
import socket
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from foldspec.definition.case import Array, Arrays
from foldspec.definition.signature import Signature
from foldspec.runner import wire
from foldspec.runner.inside import devices, forbidden, interface, loading
from foldspec.runner.inside.calling import Call, Caller, prepare
from foldspec.runner.inside.remarks import Remarks
from foldspec.runner.inside.statements import NotLoaded
from foldspec.runner.inside.surroundings import Surroundings
from foldspec.runner.inside.tracebacks import problem_from
from foldspec.runner.protocol import Kind, Problem, requested_arrays
from foldspec.runner.sandbox import limits
from foldspec.runner.sandbox.policy import LOAD_TIME, Policy
from foldspec.support.errors import FoldspecError


def serve(channel: socket.socket, around: Surroundings, scratch: Path, folder: str | None, more_memory: int) -> None:
    try:
        package = around.enter(scratch, folder, more_memory)
    except Exception as error:
        fault = str(error) if isinstance(error, FoldspecError) else f"{type(error).__name__}: {error}"
        wire.send(channel, wire.encode({"fault": fault}))
        return
    wire.send(channel, wire.encode({}))
    functions: dict[str, Any] = {}
    signatures: dict[str, Signature] = {}
    caller, remarks, timer = Caller(), Remarks(around.policy), limits.CpuTimer()
    inbox, seconds = wire.Inbox(channel), around.policy.cpu_seconds
    while True:
        header, payload = inbox.receive()
        timer.allow(seconds * LOAD_TIME)
        if "form" in header:
            signatures = {name: Signature.from_json(each) for name, each in header["interfaces"].items()}
            caller = Caller(traced=header["traced"])
            functions, reply = _load(header, payload, signatures, around.policy, package)
            wire.send(channel, wire.encode(remarks.added_to(reply)))
            continue
        # All are read before any is answered, or each side could wait for the other to read.
        requests = [inbox.receive() for _ in range(header["calls"])]
        calls = [
            Call(functions[x["function"]], signatures[x["function"]], x, requested_arrays(x, y)) for x, y in requests
        ]
        prepare(calls)
        for call in calls:
            timer.allow(seconds * call.header["slowness"])
            reply, results = caller.call(call)
            _answer(channel, remarks.added_to(reply), results)


def _answer(channel: socket.socket, reply: dict[str, Any], results: Arrays) -> None:
    try:
        parts = wire.encode(reply | {"results": list(results)}, results.values())
    except MemoryError as error:
        problem = problem_from(Kind.RAISED, error, "Sending its results raised")
        parts = wire.encode(reply | {"problems": [problem.as_list()], "results": []})
    wire.send(channel, parts)


def _load(
    header: dict[str, Any], payload: Array, interfaces: dict[str, Signature], policy: Policy, package: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    sys.argv = [header["path"]]
    if any(each.forbidden for each in interfaces.values()):
        forbidden.run_scripts_as_written()
    contents = io.BytesIO(payload.data)
    try:
        content = contents.read(header["size"])
        if header["modules"]:
            package = loading.write_modules(
                {name: contents.read(size) for name, size in header["modules"].items()}, header["path"]
            )
        with devices.running_on(next(iter(interfaces.values())).device):
            module, skipped = loading.load(
                header["path"],
                content,
                header["form"],
                interfaces,
                package=package,
                seconds=policy.cpu_seconds / 2,
                graded=policy.torch_only,
                prompt=header["prompt"],
            )
    except BaseException as error:
        return {}, {"problems": [_load_problem(error).as_list()]}
    functions = {name: vars(module)[name] for name in interfaces if name in vars(module)}
    defined = {name: interface.mismatch(functions[name], name, interfaces[name]) for name in functions}
    problems = [] if functions else [_absence(module, interfaces).as_list()]
    return functions, {"problems": problems, "defined": defined, "skipped": skipped[:1000]}


def _load_problem(error: BaseException) -> Problem:
    if isinstance(error, NotLoaded):
        return Problem(Kind.RAISED, str(error))
    if isinstance(error, SyntaxError) and error.lineno:
        message = f"{Path(error.filename or '').name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
        return Problem(Kind.RAISED, message[:600], f"  {(error.text or '').strip()[:200]}")
    problem = problem_from(Kind.RAISED, error, "Loading it raised")
    if isinstance(error, SystemExit):
        return replace(problem, message=f'{problem.message}. Put code that exits under `if __name__ == "__main__":`.')
    return problem


def _absence(module: ModuleType, wanted: dict[str, Signature]) -> Problem:
    own = [name for name, value in vars(module).items() if callable(value)]
    close = [match for name in wanted for match in difflib.get_close_matches(name, own, n=1)]
    hint = f" Is {close[0][:80]} a misspelling?" if close else ""
    kind = "class" if any(each.constructor is not None for each in wanted.values()) else "function"
    return Problem(Kind.MALFORMED, f"It defines no {kind} named {' or '.join(wanted)}.{hint}")
